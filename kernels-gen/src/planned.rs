//! The routines that a model's steps are likely to launch on one GPU, as far as a build can tell.

use alfven_codegen::ptx;
use alfven_ir::{KernelId, Moment, ParameterId, Routine, Scalar, Settings, StepsId};
use alfven_step::plan::{self, Purpose};
use alfven_step::{Grid, Host, Plan, Planner, Refusal, Share, State, Target};
use std::collections::BTreeSet;

/// The grid's size along each axis if the build does not know it. Only the code of boundary conditions depends on it.
const USUAL_SIZE: i32 = 64;

/// The routines of the steps' plans, and then a general routine for each kernel that no plan calls.
pub(crate) fn routines(settings: Settings) -> Vec<(Routine, ptx::GridClass)> {
    let model = settings.model().clone();
    // A fault in planning is ignored here. The simulation reports it, if it remains with the run's own settings.
    let (mut routines, mut others) = (Vec::new(), BTreeSet::from_iter(KernelId::all(&model)));
    if let Ok((grid, plans)) = plans(settings) {
        for launch in plans.iter().flat_map(Plan::launches) {
            if let Purpose::Calls { kernels, .. } = &launch.purpose {
                others.retain(|kernel| !kernels.contains(kernel));
            }
        }
        let planned = plan::routines(plans.iter(), &model, &grid).into_iter();
        routines.extend(
            planned.map(|(routine, geometry)| {
                (routine, ptx::GridClass::of(&geometry, model.precision))
            }),
        );
    }
    routines.extend(
        others
            .into_iter()
            .map(|kernel| (Routine::of_kernel(&model, kernel), ptx::GridClass::PORTABLE)),
    );
    routines
}

fn plans(mut settings: Settings) -> Result<(Grid, Vec<Plan>), Refusal> {
    let model = settings.model().clone();
    if let Some(size) =
        ParameterId::named(&model, "AC_ngrid").filter(|_| Grid::shape(&mut settings).is_err())
    {
        settings.give(size, &[Scalar::from(USUAL_SIZE); 3])?;
    }
    let (size, _) = Grid::shape(&mut settings)?;
    let grid = Grid::new(&mut settings, Share::whole(size))?;
    let mut host = Host::new(settings, grid, Target::GPU)?;
    let (planner, mut plans) = (Planner::new(&host), Vec::new());
    for steps in StepsId::all(&model).filter(|&steps| !alfven_ir::is_internal(&model[steps].name)) {
        let survey = host.survey(
            &planner,
            &State::new(&model),
            &[(steps, Moment::default()); 2],
            &BTreeSet::new(),
        );
        plans.extend(survey.plans(1).cloned());
    }
    Ok((grid, plans))
}
