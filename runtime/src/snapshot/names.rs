//! File names that differ in more than case, since the disks of macOS and Windows take `P.npy` and `p.npy`
//! for one file.

use alfven_ir::{ArrayKind, Model};
use std::collections::HashMap;

/// For each declaration, what its files are named after, if that is not its own name.
pub(crate) struct Stems {
    pub fields: Vec<Option<String>>,
    pub arrays: Vec<Option<String>>,
}

impl Stems {
    /// Of names that differ only in case, the first keeps its own, and the others get `-2`, `-3` and so on.
    pub fn of(model: &Model) -> Self {
        let (mut fields, mut arrays) = (HashMap::new(), HashMap::new());
        let count = |seen: &mut HashMap<String, usize>, name: &str, least: usize| {
            let number = seen.entry(name.to_lowercase()).or_default();
            *number = least.max(*number) + 1;
            (*number > 1).then(|| format!("{name}-{number}"))
        };
        let of_fields = model.fields.iter();
        let of_fields = Vec::from_iter(of_fields.map(|field| count(&mut fields, &field.name, 0)));
        let of_arrays = model.arrays.iter().map(|array| {
            // The out buffers of profiles and of fields lie in one folder.
            let is_profile = matches!(array.kind, ArrayKind::Profile(_));
            let taken = fields
                .get(&array.name.to_lowercase())
                .filter(|_| is_profile);
            count(&mut arrays, &array.name, taken.copied().unwrap_or(0))
        });
        Stems {
            fields: of_fields,
            arrays: of_arrays.collect(),
        }
    }
}
