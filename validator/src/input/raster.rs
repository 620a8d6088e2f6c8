//! Images as pipelines save them: PNG files of classes, and .npy arrays of classes, scores or a whole softmax.

use std::io::Cursor;

use npyz::{DType, Endianness, NpyFile, TypeChar};

use crate::error::refuse;
use crate::scene::Segmentation;
use crate::{Error, Result};

/// The most pixels on a side.
pub const MOST_SIDE: usize = 16_384;
const CLASSES: usize = 4;

/// One value a pixel, in row-major order.
pub struct Plane<T> {
    /// Width and height.
    pub size: [usize; 2],
    pub values: Vec<T>,
}

impl<T> Plane<T> {
    /// The values, if the plane has the truth's size.
    pub fn sized(self, size: [usize; 2]) -> Result<Vec<T>> {
        let [w, h] = self.size;
        let [width, height] = size;
        if self.size != size {
            refuse!("it is {w} × {h} but the truth is {width} × {height}; save both on one grid");
        }
        Ok(self.values)
    }
}

fn check_size(size @ [width, height]: [usize; 2]) -> Result<[usize; 2]> {
    if size.iter().any(|side| !(1..=MOST_SIDE).contains(side)) {
        refuse!("it is {width} × {height}, and a side must have 1 to {MOST_SIDE} pixels");
    }
    Ok(size)
}

/// An array of any order and type, with the length and stride of each axis.
struct Array {
    axes: Vec<(usize, usize)>,
    values: Vec<f64>,
}

impl Array {
    fn read(bytes: &[u8]) -> Result<Self> {
        let damaged = |cause| Error::Input(format!("it is not a whole .npy file ({cause}); save it with numpy.save"));
        let file = NpyFile::new(bytes).map_err(damaged)?;
        let shape = file.shape().to_vec();
        let strides = file.strides().iter().map(|&stride| stride as usize);
        let axes = shape.iter().map(|&length| length as usize).zip(strides).collect();
        let DType::Plain(kind) = file.dtype() else { refuse!("it holds records; save a plain array of numbers") };
        let data = file.into_inner();
        let needed = shape.iter().try_fold(kind.size_field(), |bytes, &length| bytes.checked_mul(length));
        if needed != Some(data.len() as u64) {
            refuse!("its length does not fit its shape {shape:?}; save it again");
        }
        // Whole slices at a time: a softmax is most of what is read.
        macro_rules! widen {
            ($type:ty, $widen:expr) => {
                match (kind.endianness(), data.as_chunks().0.iter()) {
                    (Endianness::Big, items) => items.map(|&item| <$type>::from_be_bytes(item)).map($widen).collect(),
                    (_, items) => items.map(|&item| <$type>::from_le_bytes(item)).map($widen).collect(),
                }
            };
        }
        let values = match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 2) => {
                let halves: Vec<half::f16> = widen!(half::f16, std::convert::identity);
                let mut values = vec![0.0; halves.len()];
                half::slice::HalfFloatSliceExt::convert_to_f64_slice(&halves[..], &mut values);
                values
            }
            (TypeChar::Float, 4) => widen!(f32, f64::from),
            (TypeChar::Float, 8) => widen!(f64, f64::from),
            (TypeChar::Int | TypeChar::Uint, 1) => widen!(u8, f64::from),
            (TypeChar::Int | TypeChar::Uint, 2) => widen!(i16, f64::from),
            (TypeChar::Int | TypeChar::Uint, 4) => widen!(i32, f64::from),
            (TypeChar::Int | TypeChar::Uint, 8) => widen!(i64, |whole| whole as f64),
            _ => refuse!("its type is {kind}; save floats or integers"),
        };
        Ok(Self { axes, values })
    }

    /// Drops axes of length 1, such as a batch's, while there are more than `wanted`.
    fn squeezed(&self, wanted: usize) -> Vec<(usize, usize)> {
        let mut axes = self.axes.clone();
        while let Some(axis) = axes.iter().position(|axis| axis.0 == 1).filter(|_| axes.len() > wanted) {
            axes.remove(axis);
        }
        axes
    }

    fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.0).collect()
    }

    fn plane(self) -> Result<Plane<f64>> {
        let [(height, down), (width, across)] = self.squeezed(2)[..] else {
            refuse!("its shape is {:?}; save an array of height × width", self.shape());
        };
        let size = check_size([width, height])?;
        let pixel = |at: usize| self.values[at / width * down + at % width * across];
        Ok(Plane { size, values: if across == 1 { self.values } else { (0..width * height).map(pixel).collect() } })
    }

    fn probabilities(self) -> Result<Self> {
        let is_valid = |value: &f64| (0.0..=1.0 + 1e-6).contains(value);
        if !self.values.iter().fold(true, |all, value| all & is_valid(value)) {
            let value = self.values.iter().find(|value| !is_valid(value)).unwrap_or(&f64::NAN);
            refuse!("it holds {value}, which is not a finite number from 0 to 1; save probabilities, not logits");
        }
        Ok(self)
    }
}

fn png(bytes: &[u8]) -> Result<Plane<u8>> {
    let damaged = |cause| Error::Input(format!("it is not a whole PNG file ({cause}); save it as PNG or .npy"));
    // No transformation is asked for, so a palette image gives its indices.
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().map_err(damaged)?;
    let size = check_size([reader.info().width, reader.info().height].map(|side| side as usize))?;
    let mut data = vec![0; reader.output_buffer_size().unwrap_or_default()];
    let info = reader.next_frame(&mut data).map_err(damaged)?;
    let bits = info.bit_depth as usize;
    let samples = info.color_type.samples();
    if (bits, samples) == (8, 1) {
        return Ok(Plane { size, values: data });
    }
    let mut values = Vec::with_capacity(size[0] * size[1]);
    for row in data.chunks(info.line_size) {
        let sample = |at: usize| match bits {
            16 => u16::from_be_bytes([row[2 * at], row[2 * at + 1]]).min(255) as u8,
            _ => row[at * bits / 8] >> (8 - bits - at * bits % 8) & (0xff >> (8 - bits)),
        };
        for at in (0..size[0]).map(|x| x * samples) {
            if samples >= 3 && [sample(at + 1), sample(at + 2)] != [sample(at); 2] {
                refuse!("it is a colour picture; save the classes 0 to 3 as grey levels or palette indices");
            }
            values.push(sample(at));
        }
    }
    Ok(Plane { size, values })
}

/// An image of classes.
pub fn classes(bytes: &[u8]) -> Result<Plane<u8>> {
    let plane = if bytes.starts_with(b"\x93NUMPY") {
        let Plane { size, values } = Array::read(bytes)?.plane()?;
        if let Some(value) = values.iter().find(|&&value| f64::from(value as u8) != value) {
            refuse!("it holds {value}, which is not a class; save the classes 0 to 3");
        }
        Plane { size, values: values.into_iter().map(|value| value as u8).collect() }
    } else {
        png(bytes)?
    };
    match plane.values.iter().copied().max().filter(|&class| usize::from(class) >= CLASSES) {
        Some(class) => refuse!("it holds {class}; the classes are 0 walkable, 1 boundary, 2 obstacle and 3 unknown"),
        None => Ok(plane),
    }
}

/// An image of confidences or margins.
pub fn scores(bytes: &[u8]) -> Result<Plane<f64>> {
    Array::read(bytes)?.probabilities()?.plane()
}

/// The classes, confidences and margins of a softmax, whose classes lie along its first axis or its last.
pub fn softmax(bytes: &[u8], [width, height]: [usize; 2]) -> Result<Segmentation> {
    let array = Array::read(bytes)?.probabilities()?;
    let (next, down, across) = match array.squeezed(3)[..] {
        [(CLASSES, next), (h, down), (w, across)] | [(h, down), (w, across), (CLASSES, next)]
            if [w, h] == [width, height] =>
        {
            (next, down, across)
        }
        _ => refuse!(
            "its shape is {:?}, not [4, {height}, {width}] or [{height}, {width}, 4] like the truth",
            array.shape()
        ),
    };
    let pixels = width * height;
    let mut classes = vec![0; pixels];
    let mut confidence = vec![0.0; pixels];
    let mut margin = vec![0.0; pixels];
    for (pixel, start) in (0..height).flat_map(|y| (0..width).map(move |x| y * down + x * across)).enumerate() {
        let p: [f64; CLASSES] = std::array::from_fn(|class| array.values[start + class * next]);
        let sum: f64 = p.iter().sum();
        if (sum - 1.0).abs() > 0.02 {
            refuse!("the probabilities of a pixel add up to {sum:.3}; save a softmax over the classes");
        }
        let [(a, b), (c, d)] = [0, 2].map(|k| if p[k + 1] > p[k] { (k + 1, k) } else { (k, k + 1) });
        let (top, second) = if p[c] > p[a] { (c, p[a].max(p[d])) } else { (a, p[c].max(p[b])) };
        classes[pixel] = top as u8;
        confidence[pixel] = p[top];
        margin[pixel] = p[top] - second;
    }
    Ok(Segmentation { width, height, classes, confidence: Some(confidence), margin: Some(margin) })
}

/// A PNG file of one byte a pixel: grey levels, or indices into `palette`.
pub fn encode_png(pixels: &[u8], width: usize, palette: Option<&[[u8; 3]]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (pixels.len() / width) as u32);
    encoder.set_compression(png::Compression::Fast);
    if let Some(palette) = palette {
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette.as_flattened());
    }
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(pixels).and(writer.finish()));
    written.expect("the pixels fill whole rows");
    bytes
}
