//! Reads a status trail: which layer lost the status, and the trail in a line.

use faultsweep_classifier::Status;
use faultsweep_inject::FaultSpec;

use crate::model::text::one_line;
use crate::model::{Frame, Report, Site, TrailStep, Trial, Verdict};

/// Where on its way up a failure's status was lost.
#[derive(Clone, Copy)]
pub(super) struct StatusLoss<'a> {
    /// The last layer that had it.
    pub kept_by: &'a TrailStep,
    /// The layer that returned success or another status. `None` for the code above every layer.
    pub lost_by: Option<&'a TrailStep>,
}

impl<'a> StatusLoss<'a> {
    /// The first layer that returned something else than the failure below it.
    pub fn between_layers(trail: &'a [TrailStep]) -> Option<Self> {
        trail.array_windows().find_map(|[below, above]| {
            let is_lost =
                below.status() != Some(Status::Success) && above.status() != below.status();
            is_lost.then_some(Self {
                kept_by: below,
                lost_by: Some(above),
            })
        })
    }

    /// For a finding that a lost status explains, where that was. `site` is its own.
    pub fn behind(trial: &'a Trial, site: &Site) -> Option<Self> {
        let class = trial.fault.parse::<FaultSpec>().ok()?.class()?;
        let is_right = |step: &&TrailStep| step.status() == Some(class.status());
        let above_every_layer = || {
            Some(Self {
                kept_by: trial.trail.last()?,
                lost_by: None,
            })
            // A fault that lasts can show in a later call, whose callers are not on its stack. And
            // where ggml is private, more of its layers follow, whose results were not seen.
            .filter(|loss| {
                let caller = loss
                    .frames(site)
                    .and_then(|frames| frames.iter().find(|frame| frame.is_own()));
                caller.is_some_and(|caller| !caller.module.starts_with("libggml"))
            })
        };
        matches!(trial.verdict, Verdict::Misreported | Verdict::Swallowed)
            .then(|| Self::between_layers(&trial.trail).or_else(above_every_layer))?
            .filter(|loss| is_right(&loss.kept_by))
    }

    /// The frames of the fault's stack that the status reached, innermost first. They are the callers
    /// of the last layer that had it.
    pub fn frames(self, site: &Site) -> Option<&[Frame]> {
        let is_keeper = |frame: &Frame| frame.symbol.as_ref() == Some(&self.kept_by.function);
        match site.frames.iter().rposition(is_keeper) {
            Some(keeper) => Some(&site.frames[keeper + 1..]),
            None => (site.function == self.kept_by.function).then_some(&site.frames),
        }
    }

    /// What happened, as in `llama_decode returns -3 after ggml returned -2`. `caller` is the
    /// function above every layer.
    pub fn words(self, caller: &str) -> String {
        let kept_by = match self.lost_by {
            Some(lost_by) if self.kept_by.is_ggml() && !lost_by.is_ggml() => "ggml".to_owned(),
            _ => one_line(&self.kept_by.function, 60),
        };
        let kept = self.kept_by.returned;
        match self.lost_by {
            Some(TrailStep { function, returned }) => {
                let function = one_line(function, 60);
                format!("{function} returns {returned} after {kept_by} returned {kept}")
            }
            None => format!("{caller} loses the status {kept} that {kept_by} returns"),
        }
    }
}

/// What a trial's detail gains if one of its layers lost the status.
pub(crate) fn lost_status(trail: &[TrailStep]) -> String {
    StatusLoss::between_layers(trail)
        .map_or_else(String::new, |loss| format!("; {}", loss.words("")))
}

/// Who is at the top of a trail.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    Shell,
    Client,
}

impl Caller {
    /// `None` for the sweep of a closure.
    pub fn of(report: &Report) -> Option<Self> {
        match report.options.probe {
            Some(_) => Some(Self::Client),
            None => (!report.command.is_empty()).then_some(Self::Shell),
        }
    }
}

/// The message in a server's error reply, or else the reply.
fn message_in(reply: &str) -> String {
    let json: serde_json::Value = serde_json::from_str(reply).unwrap_or_default();
    let places = ["/error/message", "/error", "/message", "/detail"];
    let message = places
        .iter()
        .find_map(|place| json.pointer(place)?.as_str());
    one_line(message.unwrap_or(reply), 100)
}

/// The trail in a line, as in `ggml -2 → llama_decode -2 → client "Compute error."`, if a layer failed.
/// It ends with what the `caller` got, if that is known.
pub(super) fn line(trial: &Trial, caller: Option<Caller>) -> Option<String> {
    trial.trail.iter().find(|step| step.returned != 0)?;
    let mut in_ggml = trial.trail.iter().filter(|step| step.is_ggml());
    let first = in_ggml.next();
    let ggml_agrees = in_ggml.all(|step| Some(step.returned) == first.map(|first| first.returned));
    let mut steps =
        Vec::from_iter(
            trial
                .trail
                .iter()
                .map(|step| match step.is_ggml() && ggml_agrees {
                    true => format!("ggml {}", step.returned),
                    false => format!("{} {}", one_line(&step.function, 60), step.returned),
                }),
        );
    steps.dedup();
    steps.extend(match (trial.verdict, caller) {
        (Verdict::Crashed | Verdict::Hung, _) => Some(trial.verdict.to_string()),
        (Verdict::Swallowed | Verdict::Recovered, Some(Caller::Client)) => {
            Some("client told of no error".to_owned())
        }
        (_, Some(Caller::Client)) => trial
            .key_line
            .as_ref()
            .map(|reply| format!("client \"{}\"", message_in(reply))),
        (_, Some(Caller::Shell)) => trial.exit_code.map(|code| format!("exit {code}")),
        (_, None) => None,
    });
    Some(steps.join(" → "))
}
