//! Dynamic axes: shows them by name, and infers a function's variables from its inputs' shapes.

use tgrt::{Bundle, BundleAxis, BundleTensor, Role};

use crate::Result;

/// Returns a dynamic tensor's axes, such as `[batch, 3, ?]`. A `?` is a computed length.
pub fn describe(bundle: &Bundle, tensor: &BundleTensor) -> String {
    let name = |(axis, length): (&BundleAxis, &u64)| match *axis {
        BundleAxis::Fixed => length.to_string(),
        BundleAxis::Variable(index) => bundle.tensors()[index].name.escape_debug().to_string(),
        BundleAxis::Computed => "?".into(),
    };
    format!("[{}]", tensor.axes.iter().zip(&tensor.shape).map(name).collect::<Vec<_>>().join(", "))
}

/// The values of one function's variables, as far as they are known.
pub struct Variables<'a> {
    bundle: &'a Bundle,
    /// Each known variable's tensor index and value, and what gave that value.
    known: Vec<(usize, i64, String)>,
    /// Each dynamic input that has been read, with its file's shape.
    inputs: Vec<BundleTensor>,
}

impl<'a> Variables<'a> {
    pub fn new(bundle: &'a Bundle) -> Self {
        Self { bundle, known: Vec::new(), inputs: Vec::new() }
    }

    fn index_of(&self, port: &BundleTensor) -> usize {
        let is_it = |it: &BundleTensor| (it.function, &it.name) == (port.function, &port.name);
        self.bundle.tensors().iter().position(is_it).expect("the port is one of the bundle's")
    }

    pub fn set(&mut self, variable: &BundleTensor, value: i64) {
        self.known.push((self.index_of(variable), value, "--variable".into()));
    }

    pub fn values(&self) -> impl Iterator<Item = (&'a BundleTensor, i64)> {
        self.known.iter().map(|&(index, value, _)| (&self.bundle.tensors()[index], value))
    }

    /// Returns whether the shape of an input's file gives `variable`.
    pub fn can_infer(&self, variable: &BundleTensor) -> bool {
        let axis = BundleAxis::Variable(self.index_of(variable));
        let gives_it =
            |it: &BundleTensor| it.role == Role::Input && !is_packed(it) && it.axes.contains(&axis);
        self.bundle.tensors().iter().any(gives_it)
    }

    /// Takes variables from the `shape` of an input's file, and returns the input at that shape.
    pub fn infer(&mut self, input: &BundleTensor, shape: &[usize]) -> Result<BundleTensor> {
        if is_packed(input) {
            return self.resolve(input);
        }
        if shape.len() != input.shape.len() {
            let axes = describe(self.bundle, input);
            return Err(format!("expected the axes {axes}, but its shape is {shape:?}").into());
        }
        for (axis, &length) in shape.iter().enumerate() {
            self.take_axis(input, axis, length as i128)?;
        }
        let input = at_shape(input, shape.iter().map(|&length| length as u64).collect())?;
        self.inputs.push(input.clone());
        Ok(input)
    }

    fn take_axis(&mut self, input: &BundleTensor, axis: usize, length: i128) -> Result {
        let (most, found) = (input.shape[axis].into(), format!("axis {axis} has length {length}"));
        let index = match input.axes[axis] {
            BundleAxis::Variable(index) => index,
            BundleAxis::Fixed if length != most => {
                return Err(format!("{found}, but must have {most}").into());
            }
            _ if length > most => {
                return Err(format!("{found}, outside its range, 0 to {most}").into());
            }
            _ => return Ok(()),
        };
        let BundleTensor { name, range, .. } = &self.bundle.tensors()[index];
        let (min, max) = (range.0.max(0).into(), most.min(range.1.into()));
        if !(min..=max).contains(&length) {
            return Err(format!("{found}, outside the range of {name:?}, {min} to {max}").into());
        }
        match self.known.iter().find(|known| known.0 == index) {
            None => {
                self.known.push((index, length as i64, format!("axis {axis} of {:?}", input.name)))
            }
            Some((_, value, source)) if i128::from(*value) != length => {
                return Err(format!("{found}, but {name:?} is {value}, from {source}").into());
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// Checks the inputs' computed axes, which may depend on the axes of any other input.
    pub fn check_computed_axes(&self) -> Result {
        for input in &self.inputs {
            let (name, wanted) = (&input.name, self.shape(input)?);
            if let Some(axis) = (0..wanted.len()).find(|&axis| wanted[axis] != input.shape[axis]) {
                let (length, wanted) = (input.shape[axis], wanted[axis]);
                return Err(format!("axis {axis} of the input {name:?} has length {length}, but the variables give {wanted}").into());
            }
        }
        Ok(())
    }

    /// Returns an input or output at the shape that the variables give.
    pub fn resolve(&self, port: &BundleTensor) -> Result<BundleTensor> {
        at_shape(port, self.shape(port)?)
    }

    fn shape(&self, port: &BundleTensor) -> Result<Vec<u64>> {
        let values: Vec<_> = self.known.iter().map(|&(index, value, _)| (index, value)).collect();
        Ok(self.bundle.shape(self.index_of(port), &values)?)
    }
}

/// Whether a tensor's file is a flat array of bytes, which does not show the tensor's shape.
pub fn is_packed(tensor: &BundleTensor) -> bool {
    tensor.dtype.bits() < 8
}

fn at_shape(tensor: &BundleTensor, shape: Vec<u64>) -> Result<BundleTensor> {
    let mut actual = tensor.clone();
    (actual.size, actual.shape) = (tensor.size_at(&shape)?, shape);
    Ok(actual)
}
