//! The component validator, through the binary.

mod inputs;
mod protocol;
mod table;
mod tampering;

use serde_json::Value as Json;

use crate::common::Sandbox;

/// The scenes that validator/fixtures/scenes.json describes.
const SMALL: &str = "--groups 4 --frames 8 --width 96 --height 70 --seed 1";
const CONFIG: &str = "synthetic/config.toml";

/// A sandbox that holds small synthetic scenes.
fn scenes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("validator synthetic {SMALL} --scenes-only --out ."));
    sandbox
}

fn stored(sandbox: &Sandbox, name: &str) -> Json {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

fn edit(sandbox: &Sandbox, name: &str, change: impl FnOnce(String) -> String) {
    sandbox.write(name, change(String::from_utf8(sandbox.read(name)).unwrap()));
}

fn npy(kind: &str, fortran_order: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if fortran_order { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(data).collect()
}

/// Replaces a PNG file of the small scenes by a .npy array of its changed pixels.
fn repaint(sandbox: &Sandbox, name: &str, change: impl Fn(u8) -> u8) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(sandbox.read(name))).read_info().unwrap();
    let mut pixels = vec![0; 96 * 70];
    reader.next_frame(&mut pixels).unwrap();
    sandbox.write(name, npy("|u1", false, "70, 96", pixels.into_iter().map(change)));
}

fn image(group: usize, frame: usize, kind: &str) -> String {
    format!("synthetic/synthetic{group:03}/{frame:04}_{kind}")
}

/// The command must record NOT_EVALUABLE with its cause in `out`, and write nothing else.
#[track_caller]
fn not_evaluable(sandbox: &Sandbox, command: &str, out: &str, cause: &str) {
    sandbox.fails(&format!("validator {command} --out {out}"), 2, &["NOT_EVALUABLE", cause]);
    let record = format!("{out}/not_evaluable.json");
    assert_eq!(sandbox.files(out), [sandbox.path(&record)]);
    assert!(stored(sandbox, &record)["cause"].as_str().unwrap().contains(cause));
}
