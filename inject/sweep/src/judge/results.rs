//! The right results, as the baselines gave them.

use super::compare::{Comparer, NormalisedResult};
use crate::model::text::shell_word;
use crate::model::{Answer, Difference, Facts, Options, Result};

/// One result of an answer: standard output, or one `--output` file.
struct ExpectedResult {
    /// For one of several files, its name.
    name: Option<String>,
    comparer: Comparer,
    /// What it is in the first answer, then in the second if there is one.
    right: Vec<NormalisedResult>,
}

pub(crate) struct ExpectedResults {
    exit_only: bool,
    each: Vec<ExpectedResult>,
}

impl ExpectedResults {
    pub fn of(baselines: [&Facts; 2], options: &Options) -> Result<Self> {
        let (comparer, files) = (Comparer::new(options)?, options.output_files());
        let expected = |at: usize| {
            let results = |run: &'_ Facts| {
                Vec::from_iter(
                    run.answers()
                        .filter_map(|answer| answer.results.get(at)?.clone()),
                )
            };
            let [first, second] = baselines.map(results);
            let comparer = comparer.trained_on(first.iter().chain(&second));
            ExpectedResult {
                name: files.get(at).filter(|_| files.len() > 1).map(shell_word),
                right: second
                    .iter()
                    .map(|result| comparer.normalise(result))
                    .collect(),
                comparer,
            }
        };
        Ok(Self {
            exit_only: options.exit_only,
            each: (0..files.len().max(1)).map(expected).collect(),
        })
    }

    /// Whether nothing is left to compare, once what is ignored has been taken out.
    pub fn is_empty(&self) -> bool {
        self.each.iter().all(|expected| {
            expected
                .right
                .first()
                .is_none_or(NormalisedResult::is_empty)
        })
    }

    /// How a successful answer is wrong, if it is. Any but the first may match either usual answer.
    pub fn difference(&self, answer: &Answer, is_first: bool) -> Option<Difference> {
        if self.exit_only {
            return None;
        }
        self.each.iter().enumerate().find_map(|(at, expected)| {
            let mut difference = expected.difference(answer, at, is_first)?;
            if let Some(name) = expected
                .name
                .as_ref()
                .filter(|_| answer.checked != Some(false))
            {
                difference.text = format!("in {name}, {}", difference.text);
            }
            Some(difference)
        })
    }
}

impl ExpectedResult {
    fn difference(&self, answer: &Answer, at: usize, is_first: bool) -> Option<Difference> {
        let only_status = answer.status.is_some() && self.right.is_empty();
        match (
            answer.results.get(at).and_then(Option::as_ref),
            answer.checked,
        ) {
            // With no fault in the way, a bare status is all that was ever expected.
            (None, _) if only_status && !is_first => None,
            (None, _) if only_status => Some(Difference::plain(
                "there is no result to show that it recovered; return one, or sweep the status only",
            )),
            (None, _) => Some(Difference::plain("it gave no result")),
            (_, Some(accepted)) => {
                (!accepted).then(|| Difference::plain("--check refused the result"))
            }
            (Some(result), None) => {
                let result = self.comparer.normalise(result);
                let baseline = self.right.iter().take(if is_first { 1 } else { 2 });
                let mut differences = baseline
                    .map(|right| self.comparer.compare(right, &result))
                    .collect::<Option<Vec<_>>>()?;
                differences
                    .pop()
                    .or_else(|| Some(Difference::plain("a run with no fault gives no result")))
            }
        }
    }
}
