//! Internal to Alfven: the intermediate representation, its passes and its interpreter.
