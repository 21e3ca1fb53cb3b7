//! Level-triggered readiness for file descriptors.
