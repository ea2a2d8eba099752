//go:build unix

package filesys

// The ways to rename that an ordinary disk never needs.
var (
	RenameByLink   = renameByLink
	RenameIfAbsent = renameIfAbsent
	RenameAcross   = renameAcross
	ReplaceAcross  = replaceAcross
)
