//! The part of the catalogue that the options ask for.

use std::collections::BTreeSet;

use faultsweep_inject::{Api, FaultSpec, FunctionId, Rule, Snapshot, Target, glob_matches};

use crate::model::{Error, Hits, Mode, Options, Result, Site};

pub(crate) struct Scope {
    pub apis: Vec<Api>,
    pub faults: Vec<FaultSpec>,
    pub modes: Vec<Mode>,
    pub hits: Option<Hits>,
    /// The most faults in one trial.
    pub depth: usize,
    /// Whether the calls that the system's Vulkan layers make are sites too.
    pub layers: bool,
    only: Vec<String>,
}

fn names(glob: &str, function: FunctionId) -> bool {
    function.get().names().any(|name| glob_matches(glob, name))
}

fn labels(glob: &str, function: FunctionId, label: &str) -> bool {
    !label.is_empty()
        && (glob_matches(glob, label)
            || glob_matches(glob, &format!("{}:{label}", function.get().name)))
}

impl Scope {
    /// Refuses what is plainly wrong before anything is run.
    pub fn new(options: &Options) -> Result<Self> {
        let (apis, faults) = (options.parsed_apis()?, options.parsed_faults()?);
        let scope = Self {
            apis,
            faults,
            modes: options.parsed_modes(),
            hits: options.hits,
            depth: options.depth.unwrap_or(1).into(),
            layers: options.layers || !options.only.is_empty(),
            only: options.only.clone(),
        };
        let has_labels = scope
            .apis
            .iter()
            .any(|api| matches!(api, Api::Ggml | Api::Linked));
        if !has_labels {
            scope.check_labels(&Snapshot::default())?;
        }
        if !options.faults.is_empty() && scope.unmatched().next().is_none() {
            scope
                .faults
                .iter()
                .try_for_each(|&fault| scope.check_fault(fault))?;
        }
        Ok(scope)
    }

    fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.apis.iter().flat_map(|&api| FunctionId::in_api(api))
    }

    /// The globs of `--only` that name no function, and so must name a label.
    fn unmatched(&self) -> impl Iterator<Item = &String> {
        self.only
            .iter()
            .filter(|glob| !self.functions().any(|function| names(glob, function)))
    }

    fn check_fault(&self, fault: FaultSpec) -> Result<()> {
        let legal = |function: &FunctionId| fault.action(function.get()).is_some();
        if self
            .functions()
            .filter(|&function| self.takes(function, ""))
            .any(|function| legal(&function))
        {
            return Ok(());
        }
        if let [only] = &self.only[..] {
            Rule::new(Target::Function(only.clone()), fault).check()?;
        }
        let able: Vec<_> = FunctionId::all()
            .filter(legal)
            .map(|function| function.get().name)
            .collect();
        let able = if able.is_empty() {
            "No function of any API can give it.".to_owned()
        } else {
            format!("These functions can: {}", able.join(", "))
        };
        Err(Error::Usage(format!(
            "no function chosen by --api and --only can give `{fault}`\n{able}"
        )))
    }

    /// Refuses a glob that names neither a function nor a label that the program used.
    pub fn check_labels(&self, snapshot: &Snapshot) -> Result<()> {
        let sites = || snapshot.sites.iter().map(|seen| &seen.site);
        let Some(glob) = self
            .unmatched()
            .find(|glob| !sites().any(|site| labels(glob, site.function, &site.label)))
        else {
            return Ok(());
        };
        let mut message = match Target::Function(glob.clone()).functions() {
            Ok(functions) => format!(
                "--only `{glob}` is in {}, which --api leaves out; add that API to --api",
                functions[0].api()
            ),
            Err(error) => format!("in --only: {error}"),
        };
        let seen: BTreeSet<_> = sites()
            .map(|site| site.label.as_str())
            .filter(|label| !label.is_empty())
            .collect();
        if !seen.is_empty() {
            message += &format!(
                "\nThe program's labels are: {}",
                Vec::from_iter(seen).join(", ")
            );
        }
        Err(Error::Usage(message))
    }

    /// The faults to try at `site`, which calls `function`.
    pub fn faults_at(&self, function: FunctionId, site: &Site) -> impl Iterator<Item = FaultSpec> {
        let is_chosen = self.takes(function, site.label.as_deref().unwrap_or_default());
        self.faults
            .iter()
            .copied()
            .filter(move |fault| is_chosen && fault.action(function.get()).is_some())
    }

    fn takes(&self, function: FunctionId, label: &str) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|glob| names(glob, function) || labels(glob, function, label))
    }
}
