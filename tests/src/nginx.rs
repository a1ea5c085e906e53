use std::{
    fs,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use crate::{ChildGuard, find_free_address, wait_until};

/// nginx as a child process, which terminates TLS on a loopback port.
pub struct NginxProcess {
    pub address: SocketAddr,
    directory: PathBuf,
    process: Option<ChildGuard>,
}

impl NginxProcess {
    /// Serves with `server.pem` and `server.key` of `directory`. `directives` complete the `server` block.
    pub fn start(directory: &Path, directives: &str) -> Self {
        Self::start_with_http_directives(directory, "", directives)
    }

    /// Like [`start`](Self::start). `http_directives` are added to the `http` block.
    pub fn start_with_http_directives(directory: &Path, http_directives: &str, directives: &str) -> Self {
        let address = find_free_address();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid;
             events {{}}
             http {{
                 client_body_temp_path temp; proxy_temp_path temp;
                 fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
                 log_format requests '$request_method $uri $status';
                 access_log access.log requests;
                 {http_directives}
                 server {{
                     listen {address} ssl; ssl_certificate server.pem; ssl_certificate_key server.key;
                     {directives}
                 }}
             }}"
        );
        fs::write(directory.join("nginx.conf"), config).unwrap();
        let mut nginx = Self { address, directory: directory.to_owned(), process: None };
        nginx.restart();
        nginx
    }

    /// Closes every connection and refuses new ones until `restart`.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.stop();
        let mut command = Command::new("nginx");
        command.arg("-p").arg(&self.directory).args(["-c", "nginx.conf", "-e", "error.log"]);
        let process = self.process.insert(ChildGuard::spawn(&mut command));
        wait_until(|| {
            assert_eq!(process.0.try_wait().unwrap(), None, "nginx exited");
            TcpStream::connect(self.address).is_ok()
        });
    }

    /// The number of completed requests that match `request`, such as `POST /api/outbound 200`.
    pub fn count_requests(&self, request: &str) -> usize {
        let log = fs::read_to_string(self.directory.join("access.log")).unwrap();
        log.lines().filter(|line| *line == request).count()
    }
}
