//! The functions that can be made to fail, and how the real ones do fail.

pub mod cuda;
pub mod ggml;
pub mod hip;
pub mod host;
pub mod linked;
pub mod vulkan;

use faultsweep_classifier::Class;
use strum::{Display, EnumCount, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

/// A family of functions, with pools of its own.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumCount,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// Vulkan, through a layer.
    Vulkan,
    /// ggml's back-end interface.
    Ggml,
    /// CUDA, at its driver.
    Cuda,
    /// HIP, at its runtime.
    Hip,
    /// Charges and points in code that links faultsweep.
    Linked,
    /// `malloc` and its kin, and anonymous `mmap`. It is used only when asked for.
    Host,
}

impl Api {
    /// Every API.
    pub fn all() -> Vec<Self> {
        Self::iter().collect()
    }

    /// The APIs that are hooked when none is named.
    pub fn defaults() -> Vec<Self> {
        Self::iter().filter(|&api| api != Self::Host).collect()
    }

    /// The message for a `name` that is no API's.
    pub fn unknown(name: &str) -> String {
        let all: Vec<&str> = Self::iter().map(Into::into).collect();
        format!("unknown API `{name}`; the APIs are {}", all.join(", "))
    }

    /// The API's table.
    pub const fn functions(self) -> &'static [Function] {
        match self {
            Self::Vulkan => vulkan::FUNCTIONS,
            Self::Ggml => ggml::FUNCTIONS,
            Self::Cuda => cuda::FUNCTIONS,
            Self::Hip => hip::FUNCTIONS,
            Self::Linked => linked::FUNCTIONS,
            Self::Host => host::FUNCTIONS,
        }
    }

    pub(crate) const fn bit(self) -> u64 {
        1 << self as u32
    }

    pub(crate) fn in_mask(mask: u64) -> Vec<Self> {
        Self::iter().filter(|api| mask & api.bit() != 0).collect()
    }
}

/// An error as the API itself spells it.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Native {
    /// The name in the API's headers.
    pub name: &'static str,
    /// Other names that a rule may use.
    pub aliases: &'static [&'static str],
    /// The value that the function returns.
    pub code: i32,
    /// What the error means.
    pub class: Class,
}

impl Native {
    const fn new(name: &'static str, code: i32, class: Class) -> Self {
        Self {
            name,
            aliases: &[],
            code,
            class,
        }
    }

    const fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// The error of this name, in any API.
    pub fn named(name: &str) -> Option<&'static Self> {
        FunctionId::all()
            .flat_map(|id| id.get().errors)
            .copied()
            .find(|native| native.name == name || native.aliases.contains(&name))
    }
}

/// What can happen to a call besides an error before it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ability {
    /// It can do its work and still return any of its errors.
    FailAfter,
    /// It can do its work and then find the device lost. Other errors leave the work undone.
    LoseAfter,
    /// It starts work whose failure can show at a later call.
    Defer,
    /// It starts work that can lose the device at a later call. Other errors show at once.
    LoseLater,
    /// Its work can be skipped in silence.
    Drop,
    /// It brings results to the host.
    Corrupt,
    /// A hang stops the device, not the call, so the hook has to model it.
    Stall,
}

/// One row of an API's table.
#[derive(Debug)]
#[non_exhaustive]
pub struct Function {
    /// The name in rules and reports.
    pub name: &'static str,
    /// Other names for the same function.
    pub aliases: &'static [&'static str],
    /// What it can return. The first of a class stands for that class.
    pub errors: &'static [&'static Native],
    /// What else can happen to it.
    pub abilities: &'static [Ability],
}

impl Function {
    const fn new(name: &'static str, errors: &'static [&'static Native]) -> Self {
        Self {
            name,
            aliases: &[],
            errors,
            abilities: &[],
        }
    }

    const fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn able(self, abilities: &'static [Ability]) -> Self {
        Self { abilities, ..self }
    }

    /// Whether the function has this ability.
    pub fn can(&self, ability: Ability) -> bool {
        self.abilities.contains(&ability)
    }

    /// Its name, then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

/// Names a row of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId {
    api: Api,
    index: usize,
}

impl FunctionId {
    /// The function of this name.
    pub const fn find(api: Api, name: &str) -> Option<Self> {
        let table = api.functions();
        let mut index = 0;
        while index < table.len() {
            if same(table[index].name.as_bytes(), name.as_bytes()) {
                return Some(Self { api, index });
            }
            index += 1;
        }
        None
    }

    /// The function of this name, for a constant: a hook with no row then fails to compile.
    pub const fn of(api: Api, name: &str) -> Self {
        Self::find(api, name).expect("the function has no row in its API's table")
    }

    /// Every function of one API, in table order.
    pub fn in_api(api: Api) -> impl Iterator<Item = Self> {
        (0..api.functions().len()).map(move |index| Self { api, index })
    }

    /// Every function of every API.
    pub fn all() -> impl Iterator<Item = Self> {
        Api::iter().flat_map(Self::in_api)
    }

    /// The API that it belongs to.
    pub const fn api(self) -> Api {
        self.api
    }

    /// Its row.
    pub const fn get(self) -> &'static Function {
        &self.api.functions()[self.index]
    }

    pub(crate) const fn index(self) -> usize {
        self.index
    }
}

const fn same(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([], []) => true,
        ([x, a @ ..], [y, b @ ..]) => *x == *y && same(a, b),
        _ => false,
    }
}
