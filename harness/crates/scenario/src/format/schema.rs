//! The JSON Schema of scenario files, for editors.

use schemars::{Schema, generate::SchemaSettings};

pub fn schema() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<super::file::File>()
}
