//! What the vectoriser needs to know about a processor's vector instructions.

/// Each backend that runs work-groups as loops describes its target with one of these.
#[derive(Clone, Copy)]
pub struct Machine {
    pub register_bits: u32,
    pub registers: u32,
    /// Whether comparisons write a register with one bit for each lane. If not, a mask is a vector
    /// of 32-bit integers.
    pub has_mask_registers: bool,
    /// The narrowest element, in bits, that one instruction loads or stores under a mask.
    pub masked_access_bits: Option<u32>,
    /// Whether one instruction loads, or stores, 32-bit or 64-bit elements at separate addresses.
    pub has_gather: bool,
    pub has_scatter: bool,
    /// If the vector unit has only integers, the function attributes that turn it on. LLVM turns the
    /// vectors of other functions into scalars.
    pub integer_unit: Option<&'static str>,
}

impl Machine {
    /// A processor with vector arithmetic and plain vector loads and stores, and nothing more.
    pub const fn basic(register_bits: u32, registers: u32) -> Self {
        Self {
            register_bits,
            registers,
            has_mask_registers: false,
            masked_access_bits: None,
            has_gather: false,
            has_scatter: false,
            integer_unit: None,
        }
    }

    /// How many 32-bit lanes fit in a register.
    pub fn lanes(&self) -> u32 {
        self.register_bits / 32
    }

    /// How many registers a value of `bits` bits occupies.
    pub fn registers_for(&self, bits: u32) -> u32 {
        bits.div_ceil(self.register_bits).max(1)
    }
}
