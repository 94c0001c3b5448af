//! A server in a process of its own: hotkv, or any program that takes Redis's flags.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use tempfile::TempDir;

use super::{Client, eventually, free_port};

/// A free port can be taken by another test before the server has it.
const ATTEMPTS: usize = 5;

/// It runs in a new temporary folder, and is killed when this is dropped.
pub struct Process {
    child: Child,
    port: u16,
    folder: TempDir,
}

impl Process {
    pub const HOTKV: &str = env!("CARGO_BIN_EXE_hotkv-server");

    /// Starts hotkv with these arguments, on a free loopback port, and waits until it is ready.
    #[track_caller]
    pub fn hotkv(arguments: &[&str]) -> Self {
        Self::launch(Self::HOTKV, arguments)
    }

    #[track_caller]
    pub fn launch(program: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let mut log = String::new();
        for _ in 0..ATTEMPTS {
            let port = free_port();
            let folder = TempDir::new().unwrap();
            let output = File::create(folder.path().join("output")).unwrap();
            let child = Command::new(&program)
                .args(arguments)
                .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
                .current_dir(&folder)
                .stdout(output.try_clone().unwrap())
                .stderr(output)
                .spawn()
                .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", program.as_ref()));
            let mut process = Self { child, port, folder };
            let is_ready = |process: &Self| process.log().contains("Ready to accept connections");
            eventually("the server is ready", || is_ready(&process) || !process.is_running());
            if process.is_running() {
                return process;
            }
            log = process.log();
        }
        panic!("the server does not start:\n{log}");
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port)
    }

    /// Its working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("output")).unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal, named as in `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        // Its threads run on until each has seen the signal.
        #[cfg(target_os = "linux")]
        eventually("the server is stopped", || name != "STOP" || self.is_stopped());
    }

    #[cfg(target_os = "linux")]
    fn is_stopped(&self) -> bool {
        self.of_each_thread("stat").all(|state| state.contains(") T "))
    }

    /// Checks that its threads wake far less often than if one of them polled.
    #[cfg(target_os = "linux")]
    #[track_caller]
    pub fn assert_asleep(&self) {
        let of_thread = |status: String| -> Option<i64> {
            status.split("\nvoluntary_ctxt_switches:").nth(1)?.lines().next()?.trim().parse().ok()
        };
        let count = || self.of_each_thread("status").map(|it| of_thread(it).unwrap()).sum::<i64>();
        let before = count();
        std::thread::sleep(Duration::from_millis(500));
        let wake_ups = count() - before;
        assert!(wake_ups < 60, "it woke {wake_ups} times");
    }

    #[cfg(target_os = "linux")]
    fn of_each_thread(&self, file: &str) -> impl Iterator<Item = String> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        threads.flat_map(move |thread| fs::read_to_string(thread.path().join(file)))
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the server has stopped", || !self.is_running());
        self.child.wait().unwrap()
    }

    /// The processor time that its threads have used, to the kernel's tick of 10 ms.
    #[cfg(target_os = "linux")]
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let after_name = stat.rsplit_once(") ").unwrap().1.split(' ');
        let ticks: u64 =
            after_name.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum();
        Duration::from_millis(ticks * 10)
    }
}

/// Runs hotkv in `folder`, with arguments that must stop it from starting, and gives its complaint.
#[track_caller]
pub fn refusal(folder: &Path, arguments: &[&str]) -> String {
    // With nothing to listen on, it stops even if it has no other complaint.
    let mut command = Command::new(Process::HOTKV);
    let output =
        command.args(arguments).args(["--port", "0"]).current_dir(folder).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
