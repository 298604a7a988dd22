//! Reads proxy settings from files, each as the program that consumes it would.
//!
//! No message from here quotes a value, since any value may hold a password.

mod containers;
mod cut_password;
mod dockerfile;
mod env_file;
mod environment_file;
mod expansion;
mod file_kind;
mod file_set;
mod fragments;
mod kustomize;
mod manifest;
mod placeholder;
mod reader;
mod settings;
mod shell;
mod systemd;
mod text;
mod units;
mod variable_file;
mod variable_files;
mod yaml;

pub use file_set::{FileSet, Reached};
pub use reader::read_settings;
pub use settings::{Assignment, FileSettings, Remark, RemarkKind};
pub use text::Broken;
