package filesys

// A Folder is the directory that an endpoint names.
type Folder struct {
	FS  FS
	Dir string // cleaned, as the FS takes it; "." for the working or login directory

	// Address is the folder in one spelling, free of options and secrets, such as
	// "file:/srv/in" or "sftp://ops@bank:22/outbound". Stored keys are tied to it.
	Address string

	// AbsoluteDir is Dir from the root, or Dir itself where only the server knows that.
	AbsoluteDir string

	// Remote says that each call costs a round trip, and that a file must be
	// downloaded before it can be read twice.
	Remote bool
}
