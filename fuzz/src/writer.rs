//! Builds seeds in the little-endian encoding that libtgrt's own formats use.

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn u64(&mut self, value: u64) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    /// Writes the length of `value`, and then its bytes.
    pub fn bytes(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.u64(value.as_ref().len() as u64).0.extend(value.as_ref());
        self
    }
}
