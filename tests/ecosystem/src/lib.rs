//! Tests of other libraries on selio; see the `tests` folder beside this one.
