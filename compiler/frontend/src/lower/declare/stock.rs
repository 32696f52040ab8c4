//! Gives a model those parts of Astaroth's stock programs that it can use. They are written in `stock.ac`.

use alfven_ir::{BoundsId, FieldId, KernelId, ParameterId, Steps, StepsId};

use crate::lower::Lowerer;

const VELOCITY: [&str; 3] = ["VTXBUF_UUX", "VTXBUF_UUY", "VTXBUF_UUZ"];

impl Lowerer<'_> {
    pub(super) fn add_stock_steps(&mut self, tolerant: bool) {
        let model = &self.model;
        let has_parameter = |name| ParameterId::named(model, name).is_some();
        let has_velocity = (VELOCITY.iter()).all(|name| FieldId::named(model, name).is_some());
        let time_step = match () {
            () if !has_parameter("AC_dt") => None,
            () if StepsId::named(model, "AC_calc_timestep").is_some() => {
                Some("__time_step_from_outputs")
            }
            () if has_velocity && has_parameter("AC_cdt") => Some("__time_step_from_velocity"),
            () => None,
        };
        let rhs = StepsId::named(model, "AC_rhs_substep").or(StepsId::named(model, "AC_rhs"));
        let is_forced = has_parameter("AC_lforcing") && has_parameter("AC_forcing_phase");
        let has_shocks = KernelId::named(model, "shock_1_divu").is_some();

        if let Some(function) = time_step {
            self.add_stock_part("__find_time_step", function, None, tolerant);
        }
        let Some(bounds) = rhs.map(|rhs| self.model[rhs].bounds) else {
            return;
        };
        for (is_wanted, name) in [(is_forced, "__draw_forcing"), (has_shocks, "__find_shocks")] {
            if is_wanted {
                self.add_stock_part(name, name, bounds, tolerant);
            }
        }
    }

    /// Makes the `ComputeSteps` of this name from a function of the prelude.
    fn add_stock_part(
        &mut self,
        name: &str,
        function: &str,
        bounds: Option<BoundsId>,
        tolerant: bool,
    ) {
        let definition = self.symbols.functions[function][0].clone();
        let origin = self.origin(definition.ident().span, &None);
        let body = self.steps_body(definition);
        // The model may mean something else by those names. A run then says what it lacks.
        let is_sound = self.findings.take_errors().is_empty();
        self.finish_called_kernels(tolerant);
        self.model.steps.extend(is_sound.then(|| Steps {
            name: name.to_owned(),
            origin,
            bounds,
            body,
        }));
    }
}
