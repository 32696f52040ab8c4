//! A model of the shape that the Pencil Code generates, and the same physics written by hand.
//!
//! The generated one has one long kernel with the terms of every module, behind switches. Its `.conf` turns on
//! those of magnetohydrodynamics with entropy, which use eight of its fields.

use fastrand::Rng;

/// The fields that a run uses, in the order that the `.conf` gives them.
pub const LIVE_FIELDS: [&str; 8] = ["UUX", "UUY", "UUZ", "RHO", "F_SS", "AAX", "AAY", "AAZ"];
/// With so many modules that are off, it has 255 fields, 600 switches, 1,300 parameters and 12,000 lines.
pub const IDLE_MODULES: usize = 247;

/// The text of a model and of its `.conf`, which lacks only the size of the grid.
pub struct Text {
    /// `model.ac`
    pub model: String,
    /// `run.conf`
    pub conf: String,
}

const HEADERS: &str = r#"#include "stdlib/operators.h"
#include "stdlib/integrators.h"
"#;

const COEFFICIENTS: &str = "\
AC_len = {6.283185307179586, 6.283185307179586, 6.283185307179586}
AC_dt = 1e-3
nu = 0.005
eta = 0.004
chi = 0.003
";

const STEPS: &str = "
Kernel start() {
    p = 2.0 * AC_REAL_PI * (globalVertexIdx - AC_nmin) / AC_ngrid
    write(F_UU, 0.2 * real3(sin(p.y + p.z), cos(p.x - p.z), sin(p.x + 2.0 * p.y)))
    write(F_AA, 0.1 * real3(cos(p.z + 0.4), sin(p.x + p.z), cos(p.x - p.y)))
    write(RHO, 0.1 * sin(p.x + p.y - p.z))
    write(F_SS, 0.05 * cos(p.x - 2.0 * p.z))
}

BoundConds boundconds { periodic(BOUNDARY_XYZ) }
ComputeSteps init(boundconds) { start() }
ComputeSteps step(boundconds) {
    for stage in 0:3 {
        intermediate(stage)
        final(stage)
    }
}
";

const VECTORS: &str = "\
const Field3 F_UU = {UUX, UUY, UUZ}
const Field3 F_AA = {AAX, AAY, AAZ}
real AC_dt
run_const real nu, eta, chi
";

const BY_HAND: &str = "
Kernel intermediate(int stage) {
    u = value(F_UU)
    uij = gradient_tensor(F_UU)
    sij = traceless_strain(uij, divergence(uij))
    glnrho = gradient(RHO)
    gss = gradient(F_SS)
    bb = curl(F_AA)
    jj = gradient_of_divergence(F_AA) - laplace(F_AA)
    rho1 = exp(-RHO)
    cs2 = exp(1.4 * F_SS + 0.4 * RHO)
    fvisc = nu * (laplace(F_UU) + gradient_of_divergence(F_UU) * (1.0 / 3.0) + 2.0 * (sij * glnrho))
    heat = (2.0 * nu * contract(sij) + eta * rho1 * dot(jj, jj)) / cs2

    write(F_UU, rk_intermediate(F_UU, fvisc - uij * u - cs2 * (glnrho + gss) + rho1 * cross(jj, bb), stage, AC_dt))
    write(RHO, rk_intermediate(RHO, -dot(u, glnrho) - divergence(uij), stage, AC_dt))
    write(F_SS, rk_intermediate(F_SS, heat + chi * laplace(F_SS) - dot(u, gss), stage, AC_dt))
    write(F_AA, rk_intermediate(F_AA, cross(u, bb) + eta * laplace(F_AA), stage, AC_dt))
}

Kernel final(int stage) {
    write(F_UU, rk_final(F_UU, stage))
    write(RHO, rk_final(RHO, stage))
    write(F_SS, rk_final(F_SS, stage))
    write(F_AA, rk_final(F_AA, stage))
}
";

/// The modules that are on. They find their fields by number.
const LIVE_TERMS: &str = "\
  real3 DF_UU = 0.0, DF_AA = 0.0
  real DF_RHO = 0.0, DF_SS = 0.0
  real3 p_uu, p_glnrho, p_gss, p_bb, p_jj
  Matrix p_uij, p_sij
  real p_rho1, p_cs2
  const Field3 uu = {Field(AC_iUUX - 1), Field(AC_iUUY - 1), Field(AC_iUUZ - 1)}
  const Field3 aa = {Field(AC_iAAX - 1), Field(AC_iAAY - 1), Field(AC_iAAZ - 1)}
  if (AC_lhydro) {
    p_uu = value(uu)
    p_uij = gradient_tensor(uu)
    p_sij = traceless_strain(p_uij, divergence(p_uij))
    DF_UU = DF_UU - p_uij * p_uu
  }
  if (AC_iRHO != 0) {
    p_glnrho = gradient(Field(AC_iRHO - 1))
    p_rho1 = exp(-value(Field(AC_iRHO - 1)))
    DF_RHO = DF_RHO - dot(p_uu, p_glnrho) - divergence(p_uij)
  }
  if (AC_iF_SS != 0) {
    p_gss = gradient(Field(AC_iF_SS - 1))
    p_cs2 = exp(1.4 * F_SS + 0.4 * RHO)
    DF_UU = DF_UU - p_cs2 * (p_glnrho + p_gss)
    DF_SS = DF_SS - dot(p_uu, p_gss)
    if (chi != 0.0) { DF_SS = DF_SS + chi * laplace(F_SS) }
  }
  if (AC_lhydro && nu != 0.0) {
    DF_UU = DF_UU + nu * (laplace(uu) + gradient_of_divergence(uu) * (1.0 / 3.0) + 2.0 * (p_sij * p_glnrho))
    real heat = 2.0 * nu * contract(p_sij)
    if (AC_lmagnetic) {
      p_bb = curl(aa)
      p_jj = gradient_of_divergence(aa) - laplace(aa)
      DF_UU = DF_UU + p_rho1 * cross(p_jj, p_bb)
      DF_AA = DF_AA + cross(p_uu, p_bb) + eta * laplace(aa)
      heat = heat + eta * p_rho1 * dot(p_jj, p_jj)
    }
    DF_SS = DF_SS + heat / p_cs2
  }
";

/// The physics, as a person writes it.
pub fn by_hand() -> Text {
    let fields = LIVE_FIELDS.join(", ");
    Text {
        model: format!("{HEADERS}Field {fields}\n{VECTORS}{BY_HAND}{STEPS}"),
        conf: COEFFICIENTS.to_owned(),
    }
}

/// The same among so many modules that are off, each with a field of its own.
pub fn generated(seed: u64, modules: usize) -> Text {
    let mut rng = Rng::with_seed(seed);
    let idle = Vec::from_iter((0..modules).map(|module| format!("F_M{module}")));
    let mut fields = Vec::from_iter(idle.iter().map(String::as_str).chain(LIVE_FIELDS));
    rng.shuffle(&mut fields);
    let switches = Vec::from_iter((0..modules * 344 / IDLE_MODULES).map(|n| format!("AC_l{n}")));
    let reals = Vec::from_iter((0..modules * 695 / IDLE_MODULES).map(|n| format!("AC_c{n}")));

    let mut model = format!("#define AC_ALLOW_UNREAD\n{HEADERS}{VECTORS}");
    let mut conf = format!("{COEFFICIENTS}AC_lhydro = true\nAC_lmagnetic = true\n");
    model += "run_const bool AC_lhydro, AC_lmagnetic\n";
    for field in &fields {
        let number = LIVE_FIELDS.iter().position(|live| live == field);
        model +=
            &format!("run_const int AC_i{field}\nfield_order(AC_i{field} - 1) Field {field}\n");
        conf += &format!("AC_i{field} = {}\n", number.map_or(0, |number| number + 1));
    }
    for switch in &switches {
        model += &format!("run_const bool {switch}\n");
        conf += &format!("{switch} = {}\n", rng.bool());
    }
    for real in &reals {
        model += &format!("{} real {real}\n", ["run_const", "dconst"][rng.usize(..2)]);
        conf += &format!("{real} = {:.3}\n", rng.f64());
    }

    let mut terms = Terms {
        rng,
        fields: &fields,
        switches: &switches,
        reals: &reals,
    };
    model += "\nKernel intermediate(int stage) {\n";
    model += LIVE_TERMS;
    model.extend(idle.iter().map(|field| terms.module(field)));
    let live = [("UUX", "UU"), ("RHO", "RHO"), ("F_SS", "SS"), ("AAX", "AA")];
    let live = live.into_iter().zip(["F_UU", "RHO", "F_SS", "F_AA"]);
    let idle = idle.iter().map(|field| ((&**field, &**field), &**field));
    let mut last = String::from("}\n\nKernel final(int stage) {\n");
    for ((number, rate), field) in live.chain(idle) {
        let write = format!("  if (AC_i{number} != 0) write({field}");
        model += &format!("{write}, rk_intermediate({field}, DF_{rate}, stage, AC_dt))\n");
        last += &format!("{write}, rk_final({field}, stage))\n");
    }
    Text {
        model: format!("{model}{last}}}\n{STEPS}"),
        conf,
    }
}

/// Makes up the terms of the modules that are off.
struct Terms<'a> {
    rng: Rng,
    fields: &'a [&'a str],
    switches: &'a [String],
    reals: &'a [String],
}

impl Terms<'_> {
    fn module(&mut self, field: &str) -> String {
        const BRANCHES: usize = 6;
        let mut text = format!("\n  real DF_{field} = 0.0\n  real unread_{field} = 0.0\n");
        text += &format!("  if (AC_i{field} != 0) {{\n");
        for _ in 0..BRANCHES {
            let switch = &self.switches[self.rng.usize(..self.switches.len())];
            let real = &self.reals[self.rng.usize(..self.reals.len())];
            let [x, y, z] = [(); 3].map(|()| self.fields[self.rng.usize(..self.fields.len())]);
            let operator = ["gradient_of_divergence", "laplace", "curl"][self.rng.usize(..3)];
            let scalar = ["laplace", "del6", "value"][self.rng.usize(..3)];
            text += &format!(
                "    if ({switch} && {real} != 0.0) {{
      real3 force = {operator}(Field3({x}, {y}, {z}))
      real3 slope = gradient(Field(AC_i{field} - 1))
      DF_UU = DF_UU + {real} * cross(force, slope)
      DF_{field} = DF_{field} + {real} * {scalar}({x}) - dot(p_uu, slope)
    }}
"
            );
        }
        text + "  }\n"
    }
}
