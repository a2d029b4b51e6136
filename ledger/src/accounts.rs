//! One pool's live bytes, by label.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::figures::PoolConfig;
use crate::label::{ELLIPSIS, Label};

/// About what an account takes beside its label's text.
const OVERHEAD: usize = 96;

/// The memory that idle labels may take, so that charging one again allocates nothing.
const IDLE_ALLOWANCE: usize = 32 << 10;

const GUESSES: usize = 32;

/// Compares by whole words, since a call to `memcmp` costs more than a short label does.
#[inline]
fn same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        17..=32 => {
            a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk()
        }
        _ => a == b,
    }
}

pub(crate) struct Account {
    pub(crate) label: Label,
    pub(crate) bytes: u64,
    pub(crate) charges: usize,
}

/// The account that takes a charge whose new label there is no memory for. It is never evicted.
const UNLABELLED: usize = 0;

pub(crate) struct Accounts {
    by_label: FxHashMap<Label, usize>,
    slots: Vec<Option<Account>>,
    /// No slot before this one is free.
    first_free: usize,
    /// The account last opened from each group of addresses.
    guesses: [u32; GUESSES],
    /// The memory of the accounts that outlived the last eviction.
    kept: usize,
    /// The memory of those made since.
    added: usize,
}

impl Account {
    fn new(label: Label) -> Self {
        Self {
            label,
            bytes: 0,
            charges: 0,
        }
    }
}

impl Accounts {
    pub(crate) fn new(pool: &Arc<PoolConfig>) -> Self {
        let unlabelled = Label::new(pool, ELLIPSIS);
        Self {
            by_label: FxHashMap::from_iter([(unlabelled.clone(), UNLABELLED)]),
            slots: vec![Some(Account::new(unlabelled))],
            first_free: 0,
            guesses: [0; GUESSES],
            kept: 0,
            added: 0,
        }
    }

    /// Finds or makes the label's account. It stays for as long as it has a charge.
    #[inline]
    pub(crate) fn open(&mut self, label: &str) -> usize {
        // The address only picks a guess, since a caller may reuse a buffer for another label.
        let mixed = (label.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let guess = (mixed >> (u64::BITS - GUESSES.ilog2())) as usize;
        let account = self.guesses[guess] as usize;
        match self.slots.get(account) {
            Some(Some(slot)) if same(slot.label.as_bytes(), label.as_bytes()) => account,
            _ => self.open_after_wrong_guess(label, guess),
        }
    }

    #[inline(never)]
    fn open_after_wrong_guess(&mut self, label: &str, guess: usize) -> usize {
        let account = self.find_or_insert(label).unwrap_or(UNLABELLED);
        self.guesses[guess] = account as u32;
        account
    }

    /// The label as this pool keeps it. `None` if it is new and there is no memory for it.
    pub(crate) fn share(&mut self, label: &str) -> Option<Label> {
        let account = self.find_or_insert(label)?;
        Some(self[account].label.clone())
    }

    fn find_or_insert(&mut self, label: &str) -> Option<usize> {
        let known = self.by_label.get(label.as_bytes()).copied();
        known.or_else(|| self.insert(label))
    }

    #[cold]
    fn insert(&mut self, text: &str) -> Option<usize> {
        // Waiting until as much was added as kept makes eviction cost a constant for each label.
        if self.added > self.kept + IDLE_ALLOWANCE {
            self.evict_idle();
        }
        let label = Label::try_new(self[UNLABELLED].label.pool(), text)?;
        self.by_label.try_reserve(1).ok()?;
        self.slots.try_reserve(1).ok()?;
        let taken = self.slots[self.first_free..].iter();
        let account = self.first_free + taken.take_while(|slot| slot.is_some()).count();
        if account == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[account] = Some(Account::new(label.clone()));
        self.by_label.insert(label, account);
        self.first_free = account + 1;
        self.added += text.len() + OVERHEAD;
        Some(account)
    }

    fn evict_idle(&mut self) {
        self.by_label.retain(|_, &mut account| {
            let is_idle = |slot: &mut Account| slot.charges == 0 && account != UNLABELLED;
            self.slots[account].take_if(is_idle).is_none()
        });
        let labels = self.by_label.keys();
        self.kept = labels.map(|label| label.as_bytes().len() + OVERHEAD).sum();
        (self.added, self.first_free) = (0, 0);
    }

    /// The accounts that hold bytes.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Account> {
        let accounts = self.slots.iter().flatten();
        accounts.filter(|account| account.bytes > 0)
    }
}

impl std::ops::Index<usize> for Accounts {
    type Output = Account;

    #[inline]
    fn index(&self, account: usize) -> &Account {
        self.slots[account].as_ref().expect("it has a charge")
    }
}

impl std::ops::IndexMut<usize> for Accounts {
    #[inline]
    fn index_mut(&mut self, account: usize) -> &mut Account {
        self.slots[account].as_mut().expect("it has a charge")
    }
}
