//! The end-to-end tests. They are one program, so that they are compiled and linked once.

#![cfg(feature = "cli")]

mod common;
mod reports;
mod rig;

mod adapters;
mod ci_output;
mod classify;
mod command;
mod compatibility;
mod core;
mod cuda;
mod devices;
mod field;
mod formats;
mod gate;
mod ggml;
mod hip;
mod host;
mod html;
mod install;
mod kinds;
mod limits;
mod llama;
mod manual;
mod preload;
mod python;
mod release;
mod server;
mod simulate;
mod squeeze;
mod vulkan;
