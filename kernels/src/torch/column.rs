//! Tensors as [`Lane`]s.
//!
//! A [`Column`] is a copyable handle to a tensor in a [`Pool`], so that the shared arithmetic needs neither clones nor
//! error handling. The pool keeps the first error, and frees a step's temporaries when it is told what lives on.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use tch::{Device, Kind, TchError, Tensor};

use crate::Error;
use crate::lane::Lane;

/// The tensors of one batch.
pub(super) struct Pool {
    device: Device,
    tensors: RefCell<Vec<Option<Tensor>>>,
    vacant: RefCell<Vec<usize>>,
    /// Scalars on the device, by their bits. Each is made once, since making one is a launch.
    constants: RefCell<HashMap<u32, usize>>,
    /// The tensors before this one are kept for good.
    kept: Cell<usize>,
    error: RefCell<Option<TchError>>,
}

/// One number, or one bool, for each lane of a batch. A constant has no dimensions, and is broadcast.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pool: &'a Pool,
    index: usize,
}

impl Pool {
    pub fn new(device: Device) -> Self {
        let (tensors, vacant, constants, kept, error) = Default::default();
        Self { device, tensors, vacant, constants, kept, error }
    }

    pub fn hold(&self, tensor: Result<Tensor, TchError>) -> Column<'_> {
        let tensor = tensor.unwrap_or_else(|error| {
            self.error.borrow_mut().get_or_insert(error);
            // An undefined tensor makes whatever uses it fail in turn.
            Tensor::new()
        });
        let mut tensors = self.tensors.borrow_mut();
        let index = self.vacant.borrow_mut().pop().unwrap_or(tensors.len());
        if index == tensors.len() {
            tensors.push(None);
        }
        tensors[index] = Some(tensor);
        Column { pool: self, index }
    }

    /// Each row of a matrix.
    pub fn rows(&self, matrix: &Tensor) -> Result<Vec<Column<'_>>, Error> {
        Ok(matrix.f_unbind(0)?.into_iter().map(|row| self.hold(Ok(row))).collect())
    }

    /// Columns side by side along `dimension`, each of `lanes` lanes.
    pub fn stack(&self, columns: &[Column], lanes: usize, dimension: i64) -> Result<Tensor, Error> {
        self.check()?;
        let full = columns.iter().map(|column| column.with(|tensor| tensor.f_expand([lanes as i64], false)));
        Ok(Tensor::f_stack(&full.collect::<Result<Vec<_>, _>>()?, dimension)?)
    }

    pub fn check(&self) -> Result<(), Error> {
        self.error.take().map_or(Ok(()), |error| Err(error.into()))
    }

    /// Exempts all that it holds now from [`Pool::free_all_but`].
    pub fn keep_all(&self) {
        self.kept.set(self.tensors.borrow().len());
    }

    pub fn free_all_but<'a>(&'a self, live: impl Iterator<Item = Column<'a>>) {
        let mut tensors = self.tensors.borrow_mut();
        let mut unused = vec![true; tensors.len()];
        for index in live.map(|column| column.index).chain(self.constants.borrow().values().copied()) {
            unused[index] = false;
        }
        let mut vacant = self.vacant.borrow_mut();
        *vacant = (self.kept.get()..tensors.len()).filter(|&index| unused[index]).collect();
        vacant.iter().for_each(|&index| tensors[index] = None);
    }
}

impl Column<'_> {
    pub fn with<T>(self, read: impl FnOnce(&Tensor) -> T) -> T {
        read(self.pool.tensors.borrow()[self.index].as_ref().expect("a column that was declared live"))
    }

    pub fn map(self, operator: impl FnOnce(&Tensor) -> Result<Tensor, TchError>) -> Self {
        self.pool.hold(self.with(operator))
    }

    pub fn zip(self, other: Self, operator: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor, TchError>) -> Self {
        self.map(|left| other.with(|right| operator(left, right)))
    }
}

impl Lane for Column<'_> {
    type Mask = Self;

    fn constant(self, value: f32) -> Self {
        let make = || self.pool.hold(Tensor::f_scalar_tensor(f64::from(value), (Kind::Float, self.pool.device))).index;
        Self { index: *self.pool.constants.borrow_mut().entry(value.to_bits()).or_insert_with(make), ..self }
    }

    fn sqrt(self) -> Self {
        self.map(Tensor::f_sqrt)
    }

    fn whole(self) -> Self {
        self.map(Tensor::f_floor)
    }

    fn sin_turns(self) -> Self {
        (self * std::f32::consts::TAU).map(Tensor::f_sin)
    }

    fn below(self, other: Self) -> Self {
        self.zip(other, Tensor::f_lt_tensor)
    }

    fn at_most(self, other: Self) -> Self {
        self.zip(other, Tensor::f_le_tensor)
    }

    fn select(mask: Self, yes: Self, no: Self) -> Self {
        mask.map(|mask| yes.with(|yes| no.with(|no| yes.f_where_self(mask, no))))
    }

    fn max(self, other: Self) -> Self {
        self.zip(other, Tensor::f_fmax)
    }

    fn min(self, other: Self) -> Self {
        self.zip(other, Tensor::f_fmin)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $torch:ident,)*) => {$(
        impl $trait for Column<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.zip(other, Tensor::$torch)
            }
        }
    )*};
}

operators! {
    Add add f_add,
    Sub sub f_sub,
    Mul mul f_mul,
    Div div f_div,
    BitAnd bitand f_bitwise_and_tensor,
    BitOr bitor f_bitwise_or_tensor,
}

impl Not for Column<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.map(Tensor::f_bitwise_not)
    }
}

impl Add<f32> for Column<'_> {
    type Output = Self;

    fn add(self, term: f32) -> Self {
        self + self.constant(term)
    }
}

impl Mul<f32> for Column<'_> {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        self * self.constant(factor)
    }
}
