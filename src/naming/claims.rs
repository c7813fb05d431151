//! The ephemeral instances of one service: registration, beats, expiry and adoption.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::claim::{Claim, Holder, Run, latest, shown, standing};
use super::journal::{Record, State};
use super::local::Local;
use super::pulse::Pulse;
use super::rivals::Rivals;
use super::timers::{Timer, Uptime};
use crate::model::{Address, Instance, Keyed, Kind, ServiceKey, Sorted};

/// How long a withdrawal outlasts the last claim that it hid: long enough for every node to have dropped that claim,
/// or to have noticed that its node has gone.
const WITHDRAWAL_LASTS: Duration = Duration::from_secs(10);

/// The longest that a withdrawal waits for a claim that it has not seen.
const LONGEST_WITHDRAWAL: Duration = Duration::from_secs(300);

pub(super) struct Claims {
    pub key: ServiceKey,
    pub local: Arc<Local>,
    by_address: Sorted<Rivals, 0>,
    /// Rises whenever what is shown changes.
    version: u64,
    shown_count: usize,
}

impl Claims {
    pub fn new(key: ServiceKey, local: Arc<Local>) -> Self {
        Self { key, local, by_address: Sorted::default(), version: 0, shown_count: 0 }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn shown_count(&self) -> usize {
        self.shown_count
    }

    pub fn is_empty(&self) -> bool {
        self.by_address.is_empty()
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.by_address.iter().map(Rivals::key)
    }

    /// One claim for each address that is listed, in order of address.
    pub fn shown(&self) -> impl Iterator<Item = &Claim> {
        self.by_address.iter().filter_map(|claims| shown(claims))
    }

    pub fn shown_at(&self, address: &Address) -> Option<&Claim> {
        shown(self.by_address.find(address)?)
    }

    /// Everyone who keeps an address listed.
    pub fn standing(&self) -> impl Iterator<Item = &Claim> {
        self.by_address.iter().flat_map(|claims| standing(claims))
    }

    /// Gives the copy that is kept, which after a repeat is the earlier one.
    pub fn register(&mut self, holder: Holder, instance: Arc<Instance>) -> Arc<Instance> {
        self.edit(&instance.address.clone(), |spot| spot.register(holder, instance))
    }

    /// The client says that the address has gone. That also ends the provisional claims on it.
    pub fn deregister(&mut self, holder: Holder, address: &Address) {
        self.edit(address, |spot| spot.deregister(holder));
    }

    /// The holder has gone, which says nothing about later registrations.
    pub fn release(&mut self, holder: Holder, address: &Address) {
        self.edit(address, |spot| {
            if let Some(own) = spot.own(holder).filter(|own| !own.withdrawn) {
                spot.withdraw(holder, own.time);
            }
        });
    }

    /// Gives the interval at which to beat, or `None` if no heartbeat instance is at the address.
    pub fn beat(&mut self, address: &Address) -> Option<Duration> {
        self.edit(address, |spot| {
            let known = spot.heartbeat()?;
            let (time, instance) = (known.time, with_health(&known.instance, true));
            let interval = pulse(&instance).interval;
            spot.hold(Holder::Heartbeat, time, instance);
            Some(interval)
        })
    }

    /// Takes in another run's claim, whether it came as a delta, in a repair or from the note.
    pub fn merge(&mut self, run: Run, provisional: bool, record: &Record) {
        self.edit(&record.instance.address, |spot| {
            spot.merge(run, provisional, record);
            spot.adopt();
        });
    }

    pub fn adopt(&mut self, address: &Address) {
        self.edit(address, |spot| spot.adopt());
    }

    pub fn fire(&mut self, timer: &Timer) {
        self.edit(&timer.address, |spot| spot.fire(timer.holder, timer.due));
    }

    fn edit<T>(&mut self, address: &Address, change: impl FnOnce(&mut Spot<'_>) -> T) -> T {
        let is_claimed = |claims: &Rivals| !claims.is_empty();
        self.by_address.edit(address, is_claimed, |claims| {
            let look = |claims: &[Claim]| shown(claims).map(|claim| claim.instance.clone());
            let (before, was_empty) = (look(claims), claims.is_empty());
            let result = change(&mut Spot { key: &self.key, local: &self.local, address, claims });
            let after = look(claims);
            self.shown_count =
                self.shown_count + usize::from(after.is_some()) - usize::from(before.is_some());
            if before != after {
                self.version += 1;
            }
            if was_empty != claims.is_empty() {
                self.local.by_host.set(&self.key, address, Kind::Ephemeral, was_empty);
            }
            result
        })
    }
}

/// The claims on one address, while they are being changed.
struct Spot<'a> {
    key: &'a ServiceKey,
    local: &'a Local,
    address: &'a Address,
    claims: &'a mut Rivals,
}

impl Spot<'_> {
    fn place(&self, run: Run, holder: Holder) -> Option<usize> {
        self.claims.iter().position(|claim| *claim.run == run && claim.holder == holder)
    }

    fn own(&self, holder: Holder) -> Option<&Claim> {
        self.place(self.local.run, holder).map(|place| &self.claims[place])
    }

    fn foreign(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| *claim.run != self.local.run && !claim.withdrawn)
    }

    fn heartbeat(&self) -> Option<&Claim> {
        latest(standing(self.claims).filter(|claim| claim.beats()))
    }

    /// Later than everything known of the address, whatever the clocks say.
    fn next_time(&self) -> u64 {
        let after_others = self.claims.iter().map(|claim| claim.time + 1);
        after_others.fold(self.local.clock.now_ms() * 1000, u64::max)
    }

    fn register(&mut self, holder: Holder, instance: Arc<Instance>) -> Arc<Instance> {
        let (time, instance) = match &self.claims[..] {
            // A repeat, with nothing to be ordered against, is no news to anyone.
            [only]
                if self
                    .own(holder)
                    .is_some_and(|own| !own.withdrawn && own.instance == instance) =>
            {
                (only.time, only.instance.clone())
            }
            _ => (self.next_time(), instance),
        };
        self.hold(holder, time, instance.clone());
        instance
    }

    /// Holds the address, with a fresh timer.
    fn hold(&mut self, holder: Holder, time: u64, instance: Arc<Instance>) {
        let due = match holder {
            Holder::Connection(_) => 0,
            Holder::Heartbeat => {
                let pulse = pulse(&instance);
                self.local.timers.after(pulse.unhealthy_after.min(pulse.removed_after))
            }
        };
        self.put(Claim { due, ..self.claim(holder, time, instance) });
    }

    fn deregister(&mut self, holder: Holder) {
        let may_spread = holder == Holder::Heartbeat && self.local.clustered.load(Relaxed);
        match self.heartbeat().filter(|_| may_spread) {
            // A node that is out of reach may have adopted it, and would bring it back until it expires there.
            Some(known) => {
                let lasts = pulse(&known.instance).removed_after + WITHDRAWAL_LASTS;
                self.mark_withdrawn(holder, self.next_time(), lasts.min(LONGEST_WITHDRAWAL));
            }
            None if may_spread && self.own(holder).is_some_and(|own| own.withdrawn) => {
                self.mark_withdrawn(holder, self.next_time(), WITHDRAWAL_LASTS);
            }
            None => self.withdraw(holder, self.next_time()),
        }
    }

    fn withdraw(&mut self, holder: Holder, time: u64) {
        if self.foreign().any(|claim| claim.time <= time) {
            self.mark_withdrawn(holder, time, WITHDRAWAL_LASTS);
        } else {
            self.remove(holder);
        }
    }

    fn mark_withdrawn(&mut self, holder: Holder, time: u64, lasts: Duration) {
        let claim = self.claim(holder, time, Arc::new(Instance::at(self.address.clone())));
        let earlier = self.own(holder).filter(|own| own.withdrawn).map_or(0, |own| own.due);
        let due = self.local.timers.after(lasts).max(earlier);
        self.put(Claim { withdrawn: true, due, ..claim });
    }

    fn merge(&mut self, run: Run, provisional: bool, record: &Record) {
        if record.state != State::Dropped {
            let run = self.local.shared(run);
            let claim = Claim::new(run, record.holder, record.time, record.instance.clone());
            self.replace(Claim {
                withdrawn: record.state == State::Withdrawn,
                provisional,
                ..claim
            });
            return;
        }
        if let Some(place) = self.place(run, record.holder) {
            self.claims.swap_remove(place);
        }
        // Other nodes may drop that claim a little later.
        let own = self.claims.iter().filter(|it| *it.run == self.local.run && it.withdrawn);
        for (holder, time) in own.map(|it| (it.holder, it.time)).collect::<Vec<_>>() {
            self.mark_withdrawn(holder, time, WITHDRAWAL_LASTS);
        }
    }

    /// The owner of a service takes over the heartbeats that others hold in it. The time stays the registration's, so
    /// an adoption on the wrong side of a partition overrules nothing.
    fn adopt(&mut self) {
        // Only ever towards the higher rank, or two nodes could keep a dead instance alive between them.
        let may_take = |claim: &&Claim| {
            claim.beats()
                && *claim.run != self.local.run
                && (claim.provisional || self.local.outranks(claim.run.node, self.key))
        };
        let Some(theirs) = latest(standing(self.claims).filter(may_take)) else { return };
        let hears_beats = !theirs.provisional && theirs.instance.healthy;
        let is_news = self.own(Holder::Heartbeat).is_none_or(|own| {
            theirs.time > own.time
                || (theirs.time == own.time && hears_beats && (own.overdue || own.withdrawn))
        });
        if is_news && self.local.loaded.load(Relaxed) && self.local.owns(self.key) {
            self.hold(Holder::Heartbeat, theirs.time, theirs.instance.clone());
        }
    }

    fn fire(&mut self, holder: Holder, set_for: Uptime) {
        // The claim may have changed between the timer's being taken out and now.
        let place = self.place(self.local.run, holder);
        let Some(place) = place.filter(|&it| self.claims[it].timer() == Some(set_for)) else {
            return;
        };
        let own = &mut self.claims[place];
        if std::mem::take(&mut own.timer_lead_ms) > 0 {
            let due = own.due;
            return self.local.timers.set(self.timer(holder, due));
        }
        let (due, own) = (std::mem::take(&mut own.due), &self.claims[place]);
        let (time, instance) = (own.time, own.instance.clone());
        if own.withdrawn {
            if self.foreign().any(|claim| own.hides(claim)) {
                self.withdraw(holder, time);
            } else {
                self.remove(holder);
            }
            return;
        }
        let pulse = pulse(&instance);
        let rest = pulse.removed_after.saturating_sub(pulse.unhealthy_after);
        if self.is_taken_over(own) {
            self.remove(holder);
        } else if own.overdue || rest.is_zero() {
            self.withdraw(holder, time);
        } else {
            let claim = self.claim(holder, time, with_health(&instance, false));
            self.put(Claim { overdue: true, due: due + rest.as_millis() as u64, ..claim });
        }
    }

    /// Asked only once the beats have stopped coming here, by when every node has heard from the successor.
    fn is_taken_over(&self, own: &Claim) -> bool {
        let succeeds = |other: &Claim| {
            let is_live_twin = other.beats() && !other.provisional && other.time == own.time;
            is_live_twin && !self.local.outranks(other.run.node, self.key)
        };
        self.claims.iter().any(|other| other.hides(own)) || self.foreign().any(succeeds)
    }

    fn claim(&self, holder: Holder, time: u64, instance: Arc<Instance>) -> Claim {
        Claim::new(self.local.shared(self.local.run), holder, time, instance)
    }

    /// Sets this node's claim.
    fn put(&mut self, mut claim: Claim) {
        let own = self.own(claim.holder);
        let is_same = |old: &Claim| {
            (old.time, old.withdrawn) == (claim.time, claim.withdrawn)
                && old.instance == claim.instance
        };
        if !own.is_some_and(is_same) {
            self.local.journal.add(Record::of(self.key, &claim));
        }
        let lead = |set_for| u32::try_from(claim.due.checked_sub(set_for)?).ok();
        match own.and_then(Claim::timer).and_then(lead) {
            Some(lead_ms) => claim.timer_lead_ms = lead_ms,
            None => {
                own.into_iter().for_each(|old| self.cancel_timer(old));
                if let Some(due) = claim.timer() {
                    self.local.timers.set(self.timer(claim.holder, due));
                }
            }
        }
        self.replace(claim);
    }

    fn replace(&mut self, claim: Claim) {
        match self.place(*claim.run, claim.holder) {
            Some(place) => self.claims[place] = claim,
            None => self.claims.push(claim),
        }
    }

    /// Drops this node's claim.
    fn remove(&mut self, holder: Holder) {
        let Some(place) = self.place(self.local.run, holder) else { return };
        let old = self.claims.swap_remove(place);
        self.cancel_timer(&old);
        self.local.journal.add(Record::of(self.key, &old).dropped());
    }

    fn cancel_timer(&self, claim: &Claim) {
        if let Some(set_for) = claim.timer() {
            self.local.timers.cancel(&self.timer(claim.holder, set_for));
        }
    }

    fn timer(&self, holder: Holder, due: Uptime) -> Timer {
        Timer { due, address: self.address.clone(), service: self.key.clone(), holder }
    }
}

/// A heartbeat instance is admitted only with a valid pulse.
fn pulse(instance: &Instance) -> Pulse {
    Pulse::of(&instance.metadata).unwrap_or_default()
}

fn with_health(instance: &Arc<Instance>, healthy: bool) -> Arc<Instance> {
    if instance.healthy == healthy {
        return instance.clone();
    }
    Arc::new(Instance { healthy, ..Instance::clone(instance) })
}
