//! The rows of every API, packed by the compiler into one table.

use std::ops::Range;

use strum::VariantArray;

use super::{Api, Row};
use crate::Class;
use crate::packed::{Packed, pack};

const APIS: &[Api] = Api::VARIANTS;

/// Where each API's rows start, and where the last one's end.
const BOUNDS: [usize; APIS.len() + 1] = {
    let (mut bounds, mut api) = ([0; _], 0);
    while api < APIS.len() {
        bounds[api + 1] = bounds[api] + APIS[api].rows().len();
        api += 1;
    }
    bounds
};

/// How many codes there are.
pub(crate) const CODE_COUNT: usize = BOUNDS[APIS.len()];

/// The rows by column, for use in constants only.
const COLUMNS: ([&str; CODE_COUNT], [i32; CODE_COUNT], [Class; CODE_COUNT]) = {
    let (mut columns, mut api) = (([""; _], [0; _], [Class::None; _]), 0);
    while api < APIS.len() {
        let (mut rows, mut at): (&[Row], _) = (APIS[api].rows(), BOUNDS[api]);
        while let [row, rest @ ..] = rows {
            (columns.0[at], columns.1[at], columns.2[at]) = (row.0, row.1 as i32, row.2);
            assert!(widen(APIS[api], columns.1[at]) == row.1);
            (rows, at) = (rest, at + 1);
        }
        api += 1;
    }
    columns
};

/// The name of every code, for use in constants only.
pub(crate) const CODE_NAMES: &[&str] = &COLUMNS.0;

static NAMES: Packed = pack!(CODE_NAMES);
/// Each number's 32 bits, which [`widen`] reads.
static VALUES: [i32; CODE_COUNT] = COLUMNS.1;
static CLASSES: [Class; CODE_COUNT] = COLUMNS.2;

/// The indices of an API's codes.
pub(super) fn indices(api: Api) -> Range<usize> {
    BOUNDS[api as usize]..BOUNDS[api as usize + 1]
}

/// Windows' codes are unsigned, and all others are signed.
const fn widen(api: Api, bits: i32) -> i64 {
    match api {
        Api::DirectX | Api::Windows => bits.cast_unsigned() as i64,
        _ => bits as i64,
    }
}

pub(crate) fn name_and_class(index: usize) -> (&'static str, Class) {
    (NAMES.get(index), CLASSES[index])
}

pub(super) fn value(api: Api, index: usize) -> i64 {
    widen(api, VALUES[index])
}

/// The index of the API's first code with this number.
pub(super) fn find(api: Api, number: i64) -> Option<usize> {
    indices(api).find(|&index| value(api, index) == number)
}
