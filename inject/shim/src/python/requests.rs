//! Answers the `faultsweep` Python module, which calls in through `ctypes`.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use faultsweep_classifier::{Class, classify_bytes};
use faultsweep_inject::python::Exception;
use faultsweep_inject::{Api, Injector, Limit, parse_rules};
use parking_lot::Mutex;

use super::audit::DESCRIBE;
use super::script::{Object, OwnedObject, contents};
use crate::run::injector;

/// The limits that were in force before each that the program has begun, by the number that it was given.
static EARLIER_LIMITS: Mutex<Vec<Limit>> = Mutex::new(Vec::new());

/// Returns a `bytes`: `+` and the answer, or `-` and why there is none.
///
/// # Safety
///
/// The caller must hold the interpreter's lock, and give a C string and an object.
#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_shim_python_request(
    request: *const c_char,
    argument: Object,
) -> Object {
    let in_words = |class: Class| format!("{class} {}", class.status());
    // SAFETY: as the caller promises. The new reference is handed to the caller.
    unsafe {
        let bytes = || contents(argument).unwrap_or_default();
        let answer = match CStr::from_ptr(request).to_str().unwrap_or_default() {
            "classify" => Ok(in_words(classify_bytes(&bytes()).class())),
            "classify_exception" => {
                let described = DESCRIBE
                    .call(c"describe", argument)
                    .and_then(|bytes| Exception::decode(&bytes));
                Ok(in_words(
                    described.map_or(Class::Failed, |(_, exception)| exception.class()),
                ))
            }
            request => match injector() {
                Some(injector) => control(injector, request, &String::from_utf8_lossy(&bytes())),
                None => Err("this process was not started by the faultsweep command, so no fault can be injected; use the `faults` fixture under pytest".to_owned()),
            },
        };
        let answer = answer.map_or_else(|why| format!("-{why}"), |answer| format!("+{answer}"));
        std::mem::replace(&mut OwnedObject::bytes(answer.as_bytes()).0, null_mut())
    }
}

/// Changes which faults are in force.
fn control(injector: &Injector, request: &str, argument: &str) -> Result<String, String> {
    let number = || argument.parse::<usize>().map_err(|error| error.to_string());
    match request {
        "expect_rules" => injector.expect_more_rules(),
        "pause" => injector.state().lift(),
        "resume" => injector.state().rearm(&[]),
        // The answer is each rule's index.
        "add_rules" => {
            let rules = parse_rules(argument).map_err(|error| error.to_string())?;
            rules.iter().for_each(crate::host::make_room_for);
            let indices = rules.into_iter().map(|rule| {
                Ok(injector
                    .add_rule(rule)
                    .map_err(|error| error.to_string())?
                    .to_string())
            });
            return indices
                .collect::<Result<Vec<_>, String>>()
                .map(|indices| indices.join(" "));
        }
        // The answer is how often it had an effect, and how many calls matched it.
        "remove_rule" => {
            let counts = injector
                .remove_rule(number()?)
                .ok_or("there is no such rule")?;
            return Ok(format!(
                "{} {}",
                counts.fired.saturating_sub(counts.void),
                counts.matched
            ));
        }
        // The answer is a number for `end_limit`, whose answer is how many allocations were refused.
        "begin_limit" => {
            let (api, size) = argument.split_once(' ').unwrap_or_default();
            let api = api.parse().map_err(|_| Api::unknown(api))?;
            let bytes = faultsweep_ledger::parse_size(size).map_err(|error| error.to_string())?;
            let mut earlier = EARLIER_LIMITS.lock();
            earlier.push(injector.begin_limit(api, bytes));
            return Ok((earlier.len() - 1).to_string());
        }
        "end_limit" => {
            let earlier = *EARLIER_LIMITS
                .lock()
                .get(number()?)
                .ok_or("there is no such limit")?;
            return Ok(injector.restore_limit(earlier).to_string());
        }
        _ => {
            return Err(format!(
                "the faultsweep command and the Python module are from different releases: the command does not know the request `{request}`; install the same release of both"
            ));
        }
    }
    Ok(String::new())
}
