//! Lends the run's injector to a program that links only the core library.

use faultsweep_inject::linked::{charge_call, point_call};
use faultsweep_inject::{Action, Api, Call};
use faultsweep_interpose::injector_abi::{self, Charge, Site, Text};

use crate::run::injector;

static INJECTOR: injector_abi::Injector = injector_abi::Injector {
    admit,
    changed,
    refused,
    is_armed,
    hit,
};

const _: injector_abi::Find = faultsweep_shim_injector_v1;

#[unsafe(no_mangle)]
extern "C" fn faultsweep_shim_injector_v1() -> Option<&'static injector_abi::Injector> {
    injector()?.serves(Api::Linked);
    Some(&INJECTOR)
}

fn call_of<'a>(Charge { site, bytes, .. }: &Charge<'a>) -> Call<'a> {
    charge_call(site.label.get(), *bytes, (site.file.get(), site.line))
}

fn call_at<'a>(point: &Site<'a>) -> Call<'a> {
    point_call(point.label.get(), (point.file.get(), point.line))
}

extern "C" fn admit(charge: &Charge, tag: &mut u64) -> bool {
    let (call, root) = (call_of(charge), || (charge.root_used, charge.root_peak));
    let admitted = injector().map_or(Some(0), |injector| injector.admit_charge(&call, root));
    *tag = admitted.unwrap_or(0);
    admitted.is_some()
}

extern "C" fn changed(tag: u64, delta: i64) {
    injector().inspect(|injector| injector.change_charge(tag, delta));
}

extern "C" fn refused(charge: &Charge, text: Text, token: Text) {
    injector()
        .inspect(|injector| injector.note_refusal(&call_of(charge), &text.get(), token.get()));
}

extern "C" fn is_armed(point: &Site) -> bool {
    let call = call_at(point);
    injector().is_some_and(|injector| injector.cares(call.function, call.label))
}

extern "C" fn hit(point: &Site) -> Text<'static> {
    match injector().map(|injector| injector.decide(&call_at(point)).action) {
        Some(Action::Fail(native)) => <&str>::from(native.class).into(),
        _ => "".into(),
    }
}
