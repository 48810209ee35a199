//! Gets LIBSVM's tools, which the tests compare with, without root and without installing anything.

use std::fs;
use std::path::PathBuf;

use crate::Result;
use crate::shell::{self, command, root};

/// Unpacks Debian's packages under `target/`, and gives the folders of their programs and of their library.
pub fn fetch() -> Result<[PathBuf; 2]> {
    let home = root().join("target/libsvm");
    let library = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = ["bin", &library].map(|folder| home.join("unpacked/usr").join(folder));
    if folders.iter().all(|folder| folder.exists()) {
        return Ok(folders);
    }
    fs::create_dir_all(home.join("lists/partial"))?;
    // apt gets lists and a cache of its own, since only root may write the system's.
    let apt = |arguments| {
        let mut apt = command("apt-get", arguments);
        apt.arg(format!("-oDir::State::Lists={}", home.join("lists").display()));
        apt.arg(format!("-oDir::Cache={}", home.display()));
        shell::run(apt.current_dir(&home))
    };
    apt("update -qq")?;
    apt("download -qq libsvm-tools libsvm3")?;
    for entry in fs::read_dir(&home)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            shell::run(command("dpkg-deb", "--extract").arg(path).arg(home.join("unpacked")))?;
        }
    }
    Ok(folders)
}
