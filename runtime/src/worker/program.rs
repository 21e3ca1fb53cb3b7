//! Finds the build that is running now, so that a worker is never a different one.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

/// Where the program was when `main` began, and which file that was.
static AT_START: LazyLock<io::Result<(PathBuf, Identity)>> = LazyLock::new(|| {
    let path = env::current_exe()?;
    identify(&path).map(|identity| (path, identity))
});

type Identity = (u64, u64, i64, i64);

fn identify(path: &Path) -> io::Result<Identity> {
    fs::metadata(path).map(|file| (file.dev(), file.ino(), file.mtime(), file.mtime_nsec()))
}

/// Looks at the program's file now, before anyone can replace it.
pub(super) fn note() {
    LazyLock::force(&AT_START);
}

/// A path that executes this build. Linux keeps one even after the file is replaced or deleted;
/// elsewhere that is an error.
pub(super) fn path(portable: bool) -> io::Result<&'static Path> {
    if cfg!(target_os = "linux") && !portable {
        return Ok(Path::new("/proc/self/exe"));
    }
    match &*AT_START {
        Ok((path, identity)) if identify(path).is_ok_and(|now| now == *identity) => Ok(path),
        Ok((path, _)) => Err(io::Error::other(format!(
            "{} was replaced or removed after this process started",
            path.display()
        ))),
        Err(error) => {
            Err(io::Error::new(error.kind(), format!("cannot find this program: {error}")))
        }
    }
}

/// Has `top` and `pgrep` show a worker under the program's name, where Linux would say `exe`.
pub(super) fn take_name() {
    if cfg!(target_os = "linux")
        && let Some(program) = env::args_os().next()
        && let Some(name) = Path::new(&program).file_name()
    {
        let _ = fs::write("/proc/self/comm", name.as_encoded_bytes());
    }
}
