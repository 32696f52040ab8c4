//! Whatever the disk does, the latest snapshot is whole, and no older one goes before it is.

use super::{FolderOptions, SnapshotWriter, xdmf};
use crate::api::Dynamic;
use crate::disk::{Disk, System};
use crate::{Device, Result, Run, Simulation, Snapshot, run_ranks};
use alfven_frontend::{Input, Options, compile};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

/// After n steps, no byte that a snapshot holds could be mistaken for a hole, or for another step's.
const MODEL: &str = "hostdefine STENCIL_ORDER (0)
    Field U
    global output real total
    Kernel step() { write(U, U + previous(U) + 0.1) reduce_sum_add(0.1, total) }";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// One operation fails.
    Once,
    /// It and all later ones fail.
    Lasting,
    /// A write reports success, and does nothing. Only writes are numbered then, so that each number meets one,
    /// however the ranks take turns.
    LostWrite,
    /// No folder can be removed.
    Busy,
}

/// A disk that cannot reserve space, and has a fault at its operation number `at`.
#[derive(Debug)]
struct Faulty {
    fault: Fault,
    at: usize,
    operations: AtomicUsize,
    renamed: Mutex<Vec<PathBuf>>,
}

impl Faulty {
    fn new(fault: Fault, at: usize) -> &'static Self {
        Box::leak(Box::new(Faulty {
            fault,
            at,
            operations: AtomicUsize::new(0),
            renamed: Mutex::default(),
        }))
    }

    fn next_number(&self) -> usize {
        self.operations.fetch_add(1, Relaxed)
    }

    fn attempt(&self) -> io::Result<()> {
        match self.fault {
            Fault::Once if self.next_number() == self.at => Err(io::ErrorKind::StorageFull.into()),
            Fault::Lasting if self.next_number() >= self.at => {
                Err(io::ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }
}

impl Disk for Faulty {
    fn reserve(&self, _: &File, _: u64) -> io::Result<bool> {
        self.attempt().map(|()| false)
    }

    fn write_at(&self, file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.attempt()?;
        let is_lost = self.fault == Fault::LostWrite && self.next_number() == self.at;
        System.write_at(file, if is_lost { &[] } else { bytes }, offset)
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        self.attempt()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.renamed.lock().unwrap().push(from.to_owned());
        self.attempt().and_then(|()| System.rename(from, to))
    }

    fn remove_all(&self, path: &Path) -> io::Result<()> {
        if self.fault == Fault::Busy {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        self.attempt().and_then(|()| System.remove_all(path))
    }
}

fn simulation() -> Result<Simulation<Dynamic>> {
    static COMPILED: LazyLock<crate::Builder<Dynamic>> = LazyLock::new(|| {
        let model = compile(&Input::text(MODEL), &Options::default())
            .unwrap()
            .model;
        crate::__private::builder(model.into())
    });
    let builder = COMPILED.clone().conf_text("AC_ngrid = {2,2,2}");
    builder.device(Device::Reference).build()
}

/// Saves steps 1 to `last` on two ranks, going on from the folder's snapshot if it has one.
fn save(out: &Path, disk: &'static dyn Disk, keep: usize, last: u64) -> Result<()> {
    let restart = Snapshot::open(out).ok();
    let options = FolderOptions {
        keep: NonZeroUsize::new(keep),
        disk,
        ..Default::default()
    };
    let ranks = run_ranks(2, |_| {
        let mut writer = SnapshotWriter::open(
            simulation()?.engine(),
            out,
            options,
            restart.as_ref(),
            Default::default(),
        )?;
        for step in restart.as_ref().map_or(0, |old| old.clock().step()) + 1..=last {
            let mut sim = simulation()?;
            let clock = Run::new().steps(step).execute(&mut sim)?.clock;
            writer.save(sim.engine(), clock)?;
        }
        writer.finish()
    });
    ranks.map(drop)
}

/// A restart verifies every checksum.
fn sound_steps(out: &Path) -> Result<Vec<u64>> {
    let restore = |snapshot| {
        Run::new()
            .restart(snapshot)
            .steps(0)
            .execute(&mut simulation()?)
    };
    let snapshots = Snapshot::all_in(out)?.into_iter();
    snapshots
        .map(|each| Ok(restore(each)?.clock.step()))
        .collect()
}

fn hidden_names(out: &Path) -> usize {
    let names = fs::read_dir(out)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    names
        .filter(|name| name.as_encoded_bytes()[0] == b'.')
        .count()
}

#[test]
fn no_fault_at_any_operation_costs_the_last_good_snapshot() -> Result<()> {
    let quiet = Faulty::new(Fault::Once, usize::MAX);
    for fault in [Fault::Once, Fault::Lasting, Fault::LostWrite] {
        let mut refusals = 0;
        for at in 0.. {
            let (folder, disk) = (tempfile::tempdir().unwrap(), Faulty::new(fault, at));
            let out = folder.path();
            save(out, quiet, 1, 1)?;
            let outcome = save(out, disk, 1, 2);
            let (steps, latest) = (sound_steps(out)?, Snapshot::open(out)?.clock().step());
            assert!(steps.contains(&latest), "{fault:?} at {at}");
            match outcome {
                Ok(()) => assert_eq!(latest, 2, "{fault:?} at {at}"),
                Err(_) => assert_eq!(steps[0], 1, "{fault:?} at {at}"),
            }
            refusals += usize::from(outcome.is_err());
            save(out, quiet, 1, 3)?;
            assert_eq!((sound_steps(out)?, hidden_names(out)), (vec![3], 0));
            if disk.operations.load(Relaxed) <= at {
                break;
            }
        }
        assert!(refusals >= 8, "{fault:?} was met {refusals} times");
    }
    Ok(())
}

#[test]
fn an_old_snapshot_that_cannot_be_removed_stops_neither_the_run_nor_the_next() -> Result<()> {
    let (folder, busy) = (tempfile::tempdir().unwrap(), Faulty::new(Fault::Busy, 0));
    let out = folder.path();
    save(out, busy, 1, 3)?;
    save(out, busy, 1, 4)?;
    assert_eq!((sound_steps(out)?, hidden_names(out)), (vec![4], 3));
    save(out, &System, 1, 5)?;
    assert_eq!(hidden_names(out), 0);
    Ok(())
}

#[test]
fn no_draft_has_a_name_that_a_node_may_remember() -> Result<()> {
    let (folder, disk) = (
        tempfile::tempdir().unwrap(),
        Faulty::new(Fault::Once, usize::MAX),
    );
    // Two runs, which write the same steps.
    for _ in 0..2 {
        save(&folder.path().join("out"), disk, 0, 3)?;
        fs::remove_dir_all(folder.path().join("out")).unwrap();
    }
    let renamed = disk.renamed.lock().unwrap();
    let drafts = renamed.iter().filter(|path| !path.ends_with(".next"));
    assert_eq!(BTreeSet::from_iter(drafts).len(), 6);
    Ok(())
}

#[test]
fn the_index_lists_the_kept_snapshots_while_the_run_goes_on() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let keep = NonZeroUsize::new(3);
    let options = FolderOptions {
        keep,
        ..Default::default()
    };
    let mut sim = simulation()?;
    let mut writer = SnapshotWriter::open(
        sim.engine(),
        folder.path(),
        options,
        None,
        Default::default(),
    )?;
    for step in 1..=12u64 {
        let clock = Run::new().steps(step).execute(&mut sim)?.clock;
        writer
            .save(sim.engine(), clock)
            .and_then(|()| writer.finish())?;
        let entry = |each: &Snapshot| {
            let prefix = format!("{}/", super::folder::name_of(each.clock().step()));
            xdmf::entry(&each.manifest, &prefix, xdmf::Viewer::ParaView)
        };
        let kept = Snapshot::all_in(&folder)?;
        let expected = [
            xdmf::OPENING,
            &String::from_iter(kept.iter().map(entry)),
            xdmf::CLOSING,
        ]
        .concat();
        let found = fs::read_to_string(folder.path().join("run.xdmf")).unwrap();
        assert!(
            found.split_whitespace().eq(expected.split_whitespace()),
            "{found}"
        );
        assert!(kept.len() == step.min(3) as usize && found.len() <= 2 * expected.len());
    }
    Ok(())
}
