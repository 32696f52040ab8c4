alfven_dsl::model!(Tokens, {
    Field T
    real speed
    Kernel first() { write(T, 2.0 * sped) }
    Kernel second() { real x = real3(1.0, 2.0, 3.0) }
});

alfven_dsl::model!(Text, r"
    Field T
    Kernel k() { write(T, 1.0 +) }
");

alfven_dsl::model!(Empty, { Field });

alfven_dsl::model!(Misspelt, presicion = f32, { Field T });
alfven_dsl::model!(Half, precision = f16, { Field T });
alfven_dsl::include_model!("heat.ac");
alfven_dsl::include_model!(Inline, { Field T });

fn main() {}
