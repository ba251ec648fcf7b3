use std::process::ExitCode;

fn main() -> ExitCode {
    npuprof::run(std::env::args_os().skip(1).collect()).into()
}
