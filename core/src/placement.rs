//! Where work runs. None of it changes a number, so none of it is a part of any identity.

use std::num::NonZeroU16;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::machine;

/// Where one process computes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// Its device.
    pub device: Device,
    /// Its threads, unless it is to take its share of the machine.
    pub threads: Option<NonZeroU16>,
}

/// The threads that were `asked` for, or else `share`, as far as a limit on memory has room for them.
pub fn threads_or(asked: Option<NonZeroU16>, share: usize) -> usize {
    asked.map_or(share, |threads| threads.get().into()).min(machine::most_threads())
}

/// A processor or a card.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Device {
    /// On the processor.
    Cpu,
    /// On this visible GPU, or on the one that the local rank picks.
    Cuda(Option<usize>),
}

impl Device {
    /// Whether it is a card.
    pub fn is_gpu(self) -> bool {
        self != Device::Cpu
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Device, String> {
        match (text, text.strip_prefix("cuda:").and_then(|index| index.parse().ok())) {
            ("cpu", _) => Ok(Device::Cpu),
            ("cuda", _) => Ok(Device::Cuda(None)),
            (_, Some(index)) => Ok(Device::Cuda(Some(index))),
            _ => Err(format!("a device is `cpu`, `cuda` or `cuda:N`, not `{text}`")),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Device, String> {
        text.parse()
    }
}

impl From<Device> for String {
    fn from(device: Device) -> String {
        match device {
            Device::Cpu => "cpu".to_owned(),
            Device::Cuda(None) => "cuda".to_owned(),
            Device::Cuda(Some(index)) => format!("cuda:{index}"),
        }
    }
}
