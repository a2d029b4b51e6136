//! A pool's settings, and its limit from the environment.

use std::env;

use crate::figures::{NO_LIMIT, PoolConfig};
use crate::size::{self, MIB};
use crate::{Pool, SizeError, events};

/// The variable that limits every root pool built with [`PoolBuilder::env`].
pub const LIMIT_VARIABLE: &str = "GGML_POOL_LIMIT_MB";

/// The settings of a pool to be. [`Pool::builder`] makes one.
///
/// ```
/// # use faultsweep_ledger::{Pool, Status};
/// let device = Pool::builder("hrx").limit(8 << 30).env().build()?;
/// let request = Pool::builder("request").limit(1024).parent(&device).policy().build()?;
/// assert_eq!(request.charge(1025, "prompt").unwrap_err().status(), Status::Failed);
/// # Ok::<(), faultsweep_ledger::LimitError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a builder makes no pool until `build` is called"]
pub struct PoolBuilder {
    name: String,
    limit: u64,
    parent: Option<Pool>,
    policy: bool,
    env: bool,
}

/// A limit variable whose value is not a size. It is never taken to mean "no limit".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable}={value:?} is not a valid limit: {cause}")]
#[non_exhaustive]
pub struct LimitError {
    /// The variable's name.
    pub variable: String,
    /// Its value, with any invalid Unicode replaced.
    pub value: String,
    /// What is wrong with the value.
    pub cause: SizeError,
}

/// A limit, and the variable that gave it.
pub(crate) struct LimitSetting {
    variable: String,
    limit: u64,
}

impl PoolBuilder {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            limit: NO_LIMIT,
            parent: None,
            policy: false,
            env: false,
        }
    }

    /// Sets the limit in bytes. Without one, the pool only counts.
    pub fn limit(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    /// Makes every charge count against `parent` too.
    pub fn parent(mut self, parent: &Pool) -> Self {
        self.parent = Some(parent.clone());
        self
    }

    /// Marks the limit as a rule, not a shortage: it refuses with `POOL_POLICY_REFUSED`, which a
    /// client does not read as out-of-memory.
    pub fn policy(mut self) -> Self {
        self.policy = true;
        self
    }

    /// Lets a variable lower the limit. It is read once, by [`PoolBuilder::build`].
    ///
    /// | Pool | Variable |
    /// |---|---|
    /// | the root `hrx` | `GGML_HRX_POOL_LIMIT_MB`, or else `GGML_POOL_LIMIT_MB` |
    /// | its child `host_weight` | `GGML_HRX_HOST_WEIGHT_LIMIT_MB` |
    ///
    /// The value is a size as for [`parse_size`](crate::parse_size), but a bare number is in MiB.
    /// An empty value counts as unset.
    pub fn env(mut self) -> Self {
        self.env = true;
        self
    }

    /// Makes the pool.
    ///
    /// # Errors
    ///
    /// Fails only after [`PoolBuilder::env`], if the variable's value is not a size.
    pub fn build(self) -> Result<Pool, LimitError> {
        let setting = self.variables().into_iter().find_map(read).transpose()?;
        Ok(self.finish(setting))
    }

    pub(crate) fn finish(self, setting: Option<LimitSetting>) -> Pool {
        let mut config = PoolConfig {
            stem: self.stem(),
            name: self.name,
            limit: self.limit,
            variable: None,
            policy: self.policy,
        };
        // On a tie the variable goes unnamed, since raising it would not help.
        if let Some(LimitSetting { variable, limit }) = setting.filter(|s| s.limit < self.limit) {
            events::limited(&config.name, &variable, limit);
            config.limit = limit;
            config.variable = Some(variable);
        }
        Pool::create(config, self.parent.as_ref())
    }

    /// The variables that may limit this pool. The first that is set replaces the others.
    fn variables(&self) -> Vec<String> {
        let stem = self.stem();
        match (self.env, &self.parent) {
            (false, _) => Vec::new(),
            (true, Some(_)) => vec![format!("{stem}_LIMIT_MB")],
            (true, None) => vec![format!("{stem}_POOL_LIMIT_MB"), LIMIT_VARIABLE.to_owned()],
        }
    }

    fn stem(&self) -> String {
        let above = self.parent.as_ref().map_or("GGML", Pool::stem);
        let name = self.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("{above}_{}", name.to_ascii_uppercase())
    }
}

fn read(variable: String) -> Option<Result<LimitSetting, LimitError>> {
    let value = env::var_os(&variable)?.to_string_lossy().into_owned();
    if value.trim().is_empty() {
        return None;
    }
    Some(match size::parse(&value, MIB) {
        Ok(limit) => Ok(LimitSetting { variable, limit }),
        Err(cause) => Err(LimitError {
            variable,
            value,
            cause,
        }),
    })
}
