package oddity

// The oddities of FTP, TFTP, mail and SMB. docs/protocols.md explains each.
const (
	FTPMode      Name = "ftp.transfer_mode"
	FTPNoCommand Name = "ftp.data_without_command"

	TFTPMalformed Name = "tftp.malformed"
	TFTPConflict  Name = "tftp.block_conflict"

	MailTooDeep       Name = "mail.nested_too_deep"
	MailTooManyFiles  Name = "mail.too_many_files"
	MailHeadTooLarge  Name = "mail.header_too_large"
	MailAmbiguousEnd  Name = "mail.ambiguous_end"
	MailAmbiguousHead Name = "mail.ambiguous_header"
	MailUnknownCoding Name = "mail.unknown_encoding"
	IMAPCompressed    Name = "imap.compressed"

	SMBEncrypted  Name = "smb.encrypted"
	SMBCompressed Name = "smb.compressed"
	SMBMalformed  Name = "smb.malformed"
	SMBUnread     Name = "smb.unread_command"
	SMBTooMany    Name = "smb.table_full"

	// FileOverwritten is why a file is incomplete if bytes were replaced after they had been hashed.
	FileOverwritten Name = "file.overwritten"
)
