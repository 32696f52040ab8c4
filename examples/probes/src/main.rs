//! Dye leaks from a point and spreads. Probes measure it, and a camera looks at it from an angle.
//!
//! These print the same digits:
//!
//! ```sh
//! cargo run --release            # one rank
//! cargo run --release -- 6       # six ranks, as threads
//! cargo build --release --features mpi && mpirun -n 6 target/release/probes
//! ```

use alfven::ndarray::{ArrayView2, Axis, array, s};
use alfven::{Communicator, Simulation, Wire};

alfven_dsl::model!(Dye, {
    hostdefine STENCIL_ORDER (2)
    Field DYE
    Stencil blur {
        [0][0][0] = 0.25,
        [0][0][-1] = 0.125, [0][0][1] = 0.125,
        [0][-1][0] = 0.125, [0][1][0] = 0.125,
        [-1][0][0] = 0.125, [1][0][0] = 0.125
    }
    Kernel spread() { write(DYE, blur(DYE)) }
    BoundConds everywhere { periodic(BOUNDARY_XYZ) }
    ComputeSteps step(everywhere) { spread() }
});

/// Positions count grid spacings. The leak lies between the vertices, and between the ranks.
const LEAK: [f64; 3] = [15.5, 11.5, 11.5];
const GAUGES: [[f64; 3]; 3] = [[18.0, 11.5, 11.5], [22.3, 14.1, 9.9], [31.5, 11.5, 11.5]];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ranks = std::env::args().nth(1).map_or(Ok(1), |text| text.parse())?;
    alfven::run_ranks(ranks, leak)?;
    Ok(())
}

fn leak(world: Communicator) -> alfven::Result<()> {
    let mut tank = Simulation::<Dye>::builder()
        .set(Dye::AC_ngrid, [32, 24, 24])
        .build()?;
    let mut source = tank.probes(&[Dye::DYE], &[LEAK], Wire::Exact)?;
    let mut gauges = tank.probes(&[Dye::DYE], &GAUGES, Wire::Exact)?;
    let mut camera = tank.projection(&[Dye::DYE], [0.5, 0.0, 1.0], Wire::Exact)?;

    for step in 1..=100 {
        tank.deposit(&mut source, &array![[1.0]])?;
        tank.run(Dye::step)?;
        if step % 25 == 0 {
            // Every rank takes part in a measurement, and one reports it.
            let readings = tank.sample(&mut gauges)?;
            if world.rank() == 0 {
                println!("step {step:3}: {:e}", readings.column(0));
            }
        }
    }
    let image = tank.project(&mut camera)?;
    if world.rank() == 0 {
        draw(image.index_axis(Axis(0), 0));
        println!("dye in the image: {:.9}", image.sum());
    }
    Ok(())
}

fn draw(image: ArrayView2<f64>) {
    let brightest = image.fold(0.0, |most, &pixel| pixel.max(most));
    let shade =
        |pixel: &f64| char::from(b" .:-=+*#%@"[(9.0 * (pixel / brightest).sqrt()) as usize]);
    for row in image.slice(s![..;2, ..]).rows() {
        println!("|{}|", row.iter().map(shade).collect::<String>());
    }
}
