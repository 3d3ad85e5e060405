package eve

import (
	"weir/reassembly/event"
)

// optional appends text from traffic, unless it is empty.
func (e *Encoder) optional(key, text string) {
	if text != "" {
		e.text(key, text)
	}
}

// strings appends an array of text from traffic, unless it is empty.
func (e *Encoder) strings(key string, list []string) {
	e.list(key, len(list), func(i int) { e.text(",", list[i]) })
}

func (e *Encoder) ftp(m *event.FTP) {
	e.number(`,"tx_id":`, int64(m.ID))
	e.object(`,"ftp":`, func() {
		if e.optional(`,"command":`, m.Command); m.Argument != "" {
			e.text(`,"command_data":`, m.Argument)
			e.boolean(`,"command_truncated":`, m.CommandCut)
		}
		e.strings(`,"completion_code":`, m.Codes)
		if e.strings(`,"reply":`, m.Replies); m.DataPort != 0 {
			e.number(`,"dynamic_port":`, int64(m.DataPort))
			e.word(`,"mode":`, either(m.Active, "active", "passive"))
		}
		e.word(`,"reply_received":`, either(len(m.Codes) > 0, "yes", "no"))
		e.boolean(`,"reply_truncated":`, m.ReplyCut)
	})
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func (e *Encoder) ftpData(m *event.FTPData) {
	e.number(`,"parent_id":`, int64(m.Parent))
	e.object(`,"ftp_data":`, func() {
		e.optional(`,"filename":`, m.Filename)
		e.optional(`,"command":`, m.Command)
	})
}

func (e *Encoder) tftp(m *event.TFTP) {
	e.object(`,"tftp":`, func() {
		e.word(`,"packet":`, either(m.Write, "write", "read"))
		e.text(`,"file":`, m.File)
		e.word(`,"mode":`, m.Mode)
	})
}

func (e *Encoder) mail(m *event.Mail) {
	if e.number(`,"tx_id":`, int64(m.ID)); m.Helo != "" || m.MailFrom != "" || len(m.RcptTo) > 0 {
		e.object(`,"smtp":`, func() {
			e.optional(`,"helo":`, m.Helo)
			e.optional(`,"mail_from":`, m.MailFrom)
			e.strings(`,"rcpt_to":`, m.RcptTo)
		})
	}
	if !m.Begun {
		return
	}
	e.object(`,"email":`, func() {
		e.word(`,"status":`, either(m.Ended, "PARSE_DONE", "BODY_STARTED"))
		e.optional(`,"from":`, m.From)
		e.strings(`,"to":`, m.To)
		e.strings(`,"cc":`, m.Cc)
		e.optional(`,"message_id":`, m.MessageID)
		e.strings(`,"attachment":`, m.Attachments)
	})
}
