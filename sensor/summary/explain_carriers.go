package summary

import (
	"weir/reassembly/oddity"
)

func init() { learn(carrierMeanings) }

var carrierMeanings = map[oddity.Name]meaning{
	oddity.FTPMode:      lost("FTP transfers in block or compressed mode, which are judged as they were sent"),
	oddity.FTPNoCommand: odd("FTP data connections whose command was not seen, taken for files"),

	oddity.TFTPMalformed: lost("TFTP packets that could not be read"),
	oddity.TFTPConflict:  lost("TFTP blocks that contradict earlier ones"),

	oddity.MailTooDeep:       lost("mail whose parts are nested too deeply"),
	oddity.MailTooManyFiles:  lost("mail with too many attachments"),
	oddity.MailHeadTooLarge:  lost("mail with a Content header too large to read whole"),
	oddity.MailAmbiguousEnd:  odd("mail whose closing dot has a bare line feed, which servers read differently"),
	oddity.MailAmbiguousHead: lost("mail parts whose type or encoding programs read differently"),
	oddity.MailUnknownCoding: lost("mail parts in an unknown transfer encoding, which are judged as they were sent"),
	oddity.IMAPCompressed:    lost("IMAP sessions that are compressed"),

	oddity.SMBEncrypted:  lost("SMB messages that are encrypted"),
	oddity.SMBCompressed: lost("SMB messages that are compressed"),
	oddity.SMBMalformed:  lost("SMB messages that could not be read"),
	oddity.SMBUnread:     lost("SMB1 transfers by a command that is not followed"),
	oddity.SMBTooMany:    lost("SMB requests or open files that were dropped from a full table"),

	oddity.FileOverwritten: lost("files that were partly rewritten after their start was hashed"),
}
