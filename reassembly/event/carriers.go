package event

// FTP is a command on a control connection, with its replies.
type FTP struct {
	ID uint64
	// Command is empty for a greeting. Argument is empty where it may be a secret.
	Command, Argument string
	Codes, Replies    []string
	// DataPort is the port that was announced, by the client if Active is set.
	DataPort uint16
	Active   bool

	CommandCut, ReplyCut bool
}

// Type implements Event.
func (*FTP) Type() string { return "ftp" }

// TxID implements Event.
func (e *FTP) TxID() uint64 { return e.ID }

// FTPData is a file's transfer on a data connection.
type FTPData struct {
	// Parent is the control connection's flow ID.
	Parent            uint64
	Command, Filename string
}

// Type implements Event.
func (*FTPData) Type() string { return "ftp_data" }

// TxID implements Event.
func (*FTPData) TxID() uint64 { return 0 }

// TFTP is a request to read or write.
type TFTP struct {
	ID         uint64
	Write      bool
	File, Mode string
}

// Type implements Event.
func (*TFTP) Type() string { return "tftp" }

// TxID implements Event.
func (e *TFTP) TxID() uint64 { return e.ID }

// Mail is a message with its envelope. IMAP and POP3 have no envelope, and their Mail only comes with a file.
type Mail struct {
	ID             uint64
	Helo, MailFrom string
	RcptTo         []string

	// Begun is set once there is a message, and Ended once its end was seen.
	Begun, Ended    bool
	From, MessageID string
	To, Cc          []string
	Attachments     []string
}

// Type implements Event.
func (*Mail) Type() string { return "smtp" }

// TxID implements Event.
func (e *Mail) TxID() uint64 { return e.ID }

// SMB is a request with its response, or all the reads or writes of one file.
type SMB struct {
	ID               uint64
	Dialect, Command string
	// Status is valid if Answered is set.
	Status    uint32
	Answered  bool
	SessionID uint64
	TreeID    uint32

	// Share is a named pipe's if ShareType is "PIPE".
	Share, ShareType string
	// FileID has 16 bytes in SMB2, and 2 in SMB1.
	Filename, FileID string
	RenamedTo        string
	// Disposition is set for a request to open. Times are in seconds since 1970.
	Disposition                          string
	DeleteOnClose                        bool
	Created, Accessed, Modified, Changed int64
	Size                                 int64

	Negotiation *SMBNegotiation
	NTLM        *NTLM
}

// SMBNegotiation is what the two ends offered.
type SMBNegotiation struct {
	ClientDialects []string
	// The GUIDs are 16 bytes, or empty.
	ClientGUID, ServerGUID string
	MaxRead, MaxWrite      uint32
}

// NTLM says who logged on. It holds nothing that a password could be recovered from.
type NTLM struct{ Domain, User, Host string }

// Type implements Event.
func (*SMB) Type() string { return "smb" }

// TxID implements Event.
func (e *SMB) TxID() uint64 { return e.ID }
