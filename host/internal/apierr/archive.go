package apierr

// The error types of backups, restores, imports and exports.
const (
	BackupInUse                    Code = "BackupInUseException"
	BackupNotFound                 Code = "BackupNotFoundException"
	ContinuousBackupsUnavailable   Code = "ContinuousBackupsUnavailableException"
	ExportConflict                 Code = "ExportConflictException"
	ExportNotFound                 Code = "ExportNotFoundException"
	ImportConflict                 Code = "ImportConflictException"
	ImportNotFound                 Code = "ImportNotFoundException"
	InvalidExportTime              Code = "InvalidExportTimeException"
	InvalidRestoreTime             Code = "InvalidRestoreTimeException"
	PointInTimeRecoveryUnavailable Code = "PointInTimeRecoveryUnavailableException"
	TableAlreadyExists             Code = "TableAlreadyExistsException"
	TableInUse                     Code = "TableInUseException"
)
