//! Outputs, signals and limits.

use std::io::Read;
use std::process::Stdio;

use crate::{Folder, TWO_POINTS, assert_has};

#[test]
fn an_output_that_is_an_input_is_refused_under_any_name() {
    let folder = Folder::new();
    folder.write("a.csv", TWO_POINTS).run("train a.csv -t y -o m");
    std::fs::hard_link(folder.0.path().join("a.csv"), folder.0.path().join("link")).unwrap();
    for command in ["train a.csv -t y -o ./a.csv", "predict m a.csv -o link", "predict m a.csv -o m", "export m -o m"] {
        folder.fails(command, &["also an input"]);
    }
    assert_eq!(folder.read("a.csv"), TWO_POINTS);
    folder.fails("train a.csv -t y -o absent/m", &["folder does not exist"]);
}

#[test]
#[cfg(unix)]
fn a_name_for_an_open_stream_adds_to_the_file_behind_it() {
    let folder = Folder::new();
    let path = |name: &str| folder.0.path().join(name);
    folder.write("x.csv", "2\n");
    std::os::unix::fs::symlink("/dev/stdout", path("to-stdout")).unwrap();
    std::os::unix::fs::symlink("/dev/stderr", path("to-stderr")).unwrap();
    for name in ["/dev/fd/1", "to-stdout", "to-stderr"] {
        folder.write("log", "earlier\n");
        let log = std::fs::File::options().append(true).open(path("log")).unwrap();
        let mut command = folder.mercer(&format!("gram x.csv --kernel linear -o {name}"));
        if name == "to-stderr" { command.stderr(log) } else { command.stdout(log) }.status().unwrap();
        let text = folder.read("log");
        assert!(text.starts_with("earlier\n") && text.ends_with("\n4\n"), "{name}: {text}");
    }
    // No report may follow a model into standard output.
    let output = folder.write("a.csv", TWO_POINTS).mercer("train a.csv -t y -o to-stdout").output().unwrap();
    mercer_io::ModelFile::from_bytes(&output.stdout).unwrap();
}

#[test]
fn labels_stay_text_in_every_output() {
    let folder = Folder::new();
    folder.write("a.csv", "\x1b[2Jx,y\n1,=1+1\n3,\x1b[31mred\n");
    let (report, notes) = folder.both("train a.csv -t y -o m");
    let shown = [report, notes, folder.run("inspect m"), folder.run("evaluate m a.csv")].concat();
    assert!(!shown.contains('\x1b') && shown.contains("\\u{1b}[31mred"), "{shown}");
    assert_eq!(folder.column("predict m a.csv", "prediction")[0], "'=1+1");
    assert_eq!(folder.json("inspect m")["classes"], serde_json::json!(["\x1b[31mred", "=1+1"]));
}

fn many_rows(count: usize) -> String {
    (0..count).map(|row| format!("{row}.5\n")).collect()
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = Folder::new();
    let mut command = folder.write("x.csv", many_rows(1000)).mercer("gram x.csv");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

/// Starts a long write to `out` under `env`, which sets how signals are handled, and sends it
/// `signal` midway.
#[cfg(target_os = "linux")]
fn signalled(folder: &Folder, handling: &str, signal: i32) -> std::process::ExitStatus {
    folder.write("x.csv", many_rows(3000)).write("out", "old");
    let is_begun = |entry: std::fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with('.') && entry.metadata().is_ok_and(|file| file.len() > 0)
    };
    let mut command = folder.program("env", handling);
    let mut child = command.arg(env!("CARGO_BIN_EXE_mercer")).args(["gram", "x.csv", "-o", "out"]).spawn().unwrap();
    while !std::fs::read_dir(&folder.0).unwrap().map(Result::unwrap).any(is_begun) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it could be signalled");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    folder.program("sh", "-c").arg(format!("kill -{signal} {}", child.id())).status().unwrap();
    child.wait().unwrap()
}

/// A shell ends its loop only if the child died of the signal, not if it exited with 130.
#[test]
#[cfg(target_os = "linux")]
fn it_dies_of_a_signal_and_leaves_the_old_file_and_nothing_else() {
    use std::os::unix::process::ExitStatusExt;
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let folder = Folder::new();
        assert_eq!(signalled(&folder, "--default-signal", signal).signal(), Some(signal));
        assert_eq!((folder.read("out").as_str(), std::fs::read_dir(&folder.0).unwrap().count()), ("old", 3));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_that_the_parent_ignores_stays_ignored() {
    let folder = Folder::new();
    assert!(signalled(&folder, "--ignore-signal=INT", libc::SIGINT).success());
    assert_eq!(folder.read("out").lines().count(), 3000);
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_ends_the_wait_for_the_reader_of_a_pipe() {
    let folder = Folder::new();
    folder.write("x.csv", "2\n").program("mkfifo", "pipe").status().unwrap();
    let mut command = folder.program("timeout", "--kill-after 10 0.5");
    let status = command.arg(env!("CARGO_BIN_EXE_mercer")).args(["gram", "x.csv", "-o", "pipe"]).status().unwrap();
    assert_eq!(status.code(), Some(124), "the code of a program that SIGTERM ended");
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_a_limit_is_refused_under_a_cap_on_memory() {
    use std::io::Write;
    let folder = Folder::new();
    let capped = |arguments: &str| {
        let script = format!("ulimit -v 500000; exec \"$0\" {arguments} --threads 1");
        folder.program("sh", "-c").arg(script).arg(env!("CARGO_BIN_EXE_mercer")).output().unwrap()
    };
    // A gigabyte in a megabyte: gzip members may be concatenated.
    let bomb = |piece: &str| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packer.write_all(piece.repeat((1 << 20) / piece.len()).as_bytes()).unwrap();
        packer.finish().unwrap().repeat(1024)
    };
    folder.write("commas.gz", bomb(",")).write("items.gz", bomb("1 1:1\n")).write("rows.gz", bomb("1,2\n3,1\n"));
    folder.write("index.txt", "1 2147483648:1\n").write("wide.csv", "1,".repeat(200_000));
    folder.write("long.model", b"\x89MERCER\n\x01\0\0\0\0\0\0\0\0\x01\0\0");
    let nested = format!("train penguins.csv -t sex --kernel '{}rbf{}'", "normalize(".repeat(5000), ")".repeat(5000));
    for (arguments, phrase) in [
        ("train commas.gz -t 1", "8 MiB"),
        ("train items.gz --memory 50MB", "memory budget"),
        ("train items.gz", "memory has run out"),
        ("train rows.gz -t 1 --memory 10MB", "memory budget"),
        ("train index.txt", "limit of 2147483647"),
        ("train wide.csv -t 1", "limit of 100000"),
        ("inspect long.model", "cut short"),
        (&nested, "nested"),
    ] {
        crate::assert_refused(&capped(arguments), &[phrase]);
    }
    // At the limit, the width itself costs nothing.
    folder.write("last.txt", "1 2147483647:1\n-1 1:1\n");
    assert!(capped("train last.txt -o m").status.success());
    assert_eq!(capped("predict m last.txt").stdout, b"prediction\n1\n-1\n");
}

#[test]
fn each_command_has_help_with_an_example_and_is_completed() {
    let folder = Folder::new();
    let (help, script) = (folder.run("--help"), folder.run("completions bash"));
    let listed =
        help.lines().skip_while(|&line| line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = listed.filter(|&command| command != "help").collect();
    assert!(commands.contains(&"train"));
    for command in commands {
        assert_has(&folder.run(&format!("{command} --help")), &["Example"]);
        assert_has(&script, &[command]);
    }
}
