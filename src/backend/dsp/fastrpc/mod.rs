//! `DSP`: the real processor, through Qualcomm's FastRPC driver.

use std::sync::Arc;

use super::Link;
use crate::error::{Result, bail};

pub fn is_present() -> bool {
    false
}

pub(super) fn open() -> Result<Arc<dyn Link>> {
    bail!(
        Unavailable,
        "there is no FastRPC driver; to run Hexagon code in an emulator, open DSP:SIM"
    )
}
