package component

import (
	"slices"
	"strings"
)

// camelOnly are options that Camel's file and SFTP endpoints have and ours lack.
// They are named as such in a mistake, and are known not to be part of a secret.
const camelOnly = `binary bridgeErrorHandler bulkRequests chmod chmodDirectory disconnect eagerDeleteTargetFile
eagerMaxMessagesPerPoll fastExistsCheck filter filterFile greedy idempotentEager includeHiddenDirs includeHiddenFiles
jailStartingDirectory method passiveMode preSort readLockDeleteOrphanLockFiles readLockLoggingLevel
readLockMarkerFile readLockMinAge readLockMinLength readLockRemoveOnCommit readLockRemoveOnRollback readLockTimeout scheduler
scheduler.cron sendEmptyMessageWhenIdle separator serverAliveCountMax shuffle stepwise streamDownload
throwExceptionOnConnectFailed timeout useList useUserKnownHostsFile`

func isCamelOnly(name string) bool { return slices.Contains(strings.Fields(camelOnly), name) }
