use std::{
    env,
    fs::{self, File},
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use stowline_tests::{ChildGuard, find_free_address, wait_until};

use super::database::Database;

/// The Spring Boot application as a child process, which can be killed and restarted on the same port.
pub struct Application {
    pub address: SocketAddr,
    command: Command,
    log_path: PathBuf,
    process: Option<ChildGuard>,
}

impl Application {
    /// Each of `properties` is `name=value`.
    pub fn start(directory: &Path, database: &Database, properties: &[&str]) -> Self {
        let jar =
            env::var_os("STOWLINE_TEST_SPRING_JAR").expect("`cargo xtask backends` sets STOWLINE_TEST_SPRING_JAR");
        let address = find_free_address();
        let log_path = directory.join("application.log");
        let log = File::create(&log_path).unwrap();
        let mut command = Command::new("java");
        command
            .args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"])
            .arg(format!("-Djava.io.tmpdir={}", directory.display()))
            .arg("-jar")
            .arg(jar)
            .arg(format!("--server.port={}", address.port()))
            .arg(format!("--spring.datasource.url=jdbc:{}", database.get_url()))
            .args(properties.iter().map(|property| format!("--{property}")))
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let mut application = Self { address, command, log_path, process: None };
        application.restart();
        application
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Returns when the port is open, which is after the schema has been created.
    pub fn restart(&mut self) {
        self.kill();
        let mut process = ChildGuard::spawn(&mut self.command);
        wait_until(|| {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", fs::read_to_string(&self.log_path).unwrap());
            TcpStream::connect(self.address).is_ok()
        });
        self.process = Some(process);
    }
}
