//! Deletion vectors, which mark some of a file's rows as deleted so that it need not be rewritten.

use std::path::PathBuf;

use delta_kernel::Engine;
use delta_kernel::KernelResult;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::actions::deletion_vector_writer::{
    KernelDeletionVector, StreamingDeletionVectorWriter,
};
use firesteel_tables::file_error;
use firesteel_types::{OrFail, Result, runtime};
use roaring::RoaringTreemap;
use uuid::Uuid;

use super::actions::DeletionVector;
use super::{FileAction, Log};

/// The storage type of a vector whose file is in the table's folder, and is named by a UUID.
const IN_TABLE_FOLDER: &str = "u";

impl DeletionVector {
    fn descriptor(&self) -> KernelResult<DeletionVectorDescriptor> {
        let storage_type = self.storage_type.parse()?;
        DeletionVectorDescriptor::try_new(
            storage_type,
            &self.path_or_inline_dv,
            self.offset,
            self.size_in_bytes,
            self.cardinality,
        )
    }
}

impl Log {
    /// The positions of a file's deleted rows.
    pub(crate) fn deleted_rows(&self, file: &FileAction) -> Result<RoaringTreemap> {
        let Some(vector) = &file.deletion_vector else { return Ok(RoaringTreemap::new()) };
        let rows =
            vector.descriptor().and_then(|it| it.read(self.kernel.storage_handler(), &self.root));
        rows.map_err(|error| {
            runtime!(
                "FAILED_READ_FILE.NO_HINT",
                "Cannot read the deletion vector of {}: {error}",
                file.path
            )
        })
    }

    /// The file that holds those positions, unless the log itself does.
    pub(crate) fn vector_path(&self, file: &FileAction) -> Result<Option<PathBuf>> {
        let Some(vector) = &file.deletion_vector else { return Ok(None) };
        let url = vector.descriptor().and_then(|descriptor| descriptor.absolute_path(&self.root));
        url.and_then(|url| url.map(|url| self.kernel.path_of(&url)).transpose())
            .map_err(|error| self.error(error))
    }

    /// Stores the deleted rows of several files in one new file, and has each refer to its own.
    pub(crate) fn write_vectors(
        &self,
        files: &mut [(FileAction, RoaringTreemap)],
    ) -> Result<PathBuf> {
        let id = Uuid::new_v4();
        let mut bytes = Vec::new();
        let mut writer = StreamingDeletionVectorWriter::new(&mut bytes);
        for (file, rows) in files {
            let mut vector = KernelDeletionVector::new();
            vector.add_deleted_row_indexes(rows.iter());
            let written = writer.write_deletion_vector(vector).or_fail()?;
            file.deletion_vector = Some(DeletionVector {
                storage_type: IN_TABLE_FOLDER.to_owned(),
                path_or_inline_dv: z85::encode(id.as_bytes()),
                offset: Some(written.offset),
                size_in_bytes: written.size_in_bytes,
                cardinality: written.cardinality,
            });
        }
        writer.finalize().or_fail()?;
        let path = self.location.join(format!("deletion_vector_{id}.bin"));
        self.storage().create_once(&path, &bytes).map_err(file_error)?;
        Ok(path)
    }
}
