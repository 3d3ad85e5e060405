package eve

import (
	"encoding/hex"
	"strconv"

	"weir/reassembly/event"
)

// ntStatuses names the results that file sharing commonly has. Others are logged as their number.
var ntStatuses = map[uint32]string{
	0: "STATUS_SUCCESS", 0x10B: "STATUS_NOTIFY_CLEANUP", 0x10C: "STATUS_NOTIFY_ENUM_DIR",
	0x80000005: "STATUS_BUFFER_OVERFLOW", 0x80000006: "STATUS_NO_MORE_FILES", 0x8000002D: "STATUS_STOPPED_ON_SYMLINK",
	0xC0000001: "STATUS_UNSUCCESSFUL", 0xC0000002: "STATUS_NOT_IMPLEMENTED", 0xC0000008: "STATUS_INVALID_HANDLE",
	0xC000000D: "STATUS_INVALID_PARAMETER", 0xC000000F: "STATUS_NO_SUCH_FILE", 0xC0000010: "STATUS_INVALID_DEVICE_REQUEST",
	0xC0000011: "STATUS_END_OF_FILE", 0xC0000016: "STATUS_MORE_PROCESSING_REQUIRED", 0xC0000022: "STATUS_ACCESS_DENIED",
	0xC0000023: "STATUS_BUFFER_TOO_SMALL", 0xC0000033: "STATUS_OBJECT_NAME_INVALID", 0xC0000034: "STATUS_OBJECT_NAME_NOT_FOUND",
	0xC0000035: "STATUS_OBJECT_NAME_COLLISION", 0xC000003A: "STATUS_OBJECT_PATH_NOT_FOUND", 0xC0000043: "STATUS_SHARING_VIOLATION",
	0xC0000054: "STATUS_FILE_LOCK_CONFLICT", 0xC0000056: "STATUS_DELETE_PENDING", 0xC0000061: "STATUS_PRIVILEGE_NOT_HELD",
	0xC0000064: "STATUS_NO_SUCH_USER", 0xC000006A: "STATUS_WRONG_PASSWORD", 0xC000006D: "STATUS_LOGON_FAILURE",
	0xC000006E: "STATUS_ACCOUNT_RESTRICTION", 0xC0000071: "STATUS_PASSWORD_EXPIRED", 0xC0000072: "STATUS_ACCOUNT_DISABLED",
	0xC000007F: "STATUS_DISK_FULL", 0xC00000BA: "STATUS_FILE_IS_A_DIRECTORY", 0xC00000BB: "STATUS_NOT_SUPPORTED",
	0xC00000C9: "STATUS_NETWORK_NAME_DELETED", 0xC00000CC: "STATUS_BAD_NETWORK_NAME", 0xC0000101: "STATUS_DIRECTORY_NOT_EMPTY",
	0xC0000103: "STATUS_NOT_A_DIRECTORY", 0xC0000120: "STATUS_CANCELLED", 0xC0000128: "STATUS_FILE_CLOSED",
	0xC000014B: "STATUS_PIPE_BROKEN", 0xC000019C: "STATUS_FS_DRIVER_REQUIRED", 0xC0000203: "STATUS_USER_SESSION_DELETED",
	0xC0000225: "STATUS_NOT_FOUND", 0xC0000234: "STATUS_ACCOUNT_LOCKED_OUT", 0xC0000257: "STATUS_PATH_NOT_COVERED",
	0xC0000275: "STATUS_NOT_A_REPARSE_POINT", 0xC000035C: "STATUS_NETWORK_SESSION_EXPIRED",
}

func (e *Encoder) smb(m *event.SMB) {
	e.object(`,"smb":`, func() {
		e.number(`,"id":`, int64(m.ID)+1)
		e.text(`,"dialect":`, m.Dialect)
		if e.word(`,"command":`, m.Command); m.Answered {
			name, known := ntStatuses[m.Status]
			if !known {
				name = strconv.FormatUint(uint64(m.Status), 10)
			}
			e.word(`,"status":`, name)
			e.Text = append(strconv.AppendUint(append(e.Text, `,"status_code":"0x`...), uint64(m.Status), 16), '"')
		}
		e.Text = strconv.AppendUint(append(e.Text, `,"session_id":`...), m.SessionID, 10)
		e.number(`,"tree_id":`, int64(m.TreeID))
		e.optional(either(m.ShareType == "PIPE", `,"named_pipe":`, `,"share":`), m.Share)
		e.optional(`,"share_type":`, m.ShareType)
		e.smbFile(m)
		if n := m.Negotiation; n != nil {
			e.strings(`,"client_dialects":`, n.ClientDialects)
			e.identifier(`,"client_guid":`, n.ClientGUID)
			if e.identifier(`,"server_guid":`, n.ServerGUID); n.MaxRead > 0 {
				e.number(`,"max_read_size":`, int64(n.MaxRead))
				e.number(`,"max_write_size":`, int64(n.MaxWrite))
			}
		}
		if n := m.NTLM; n != nil {
			e.object(`,"ntlmssp":`, func() {
				e.text(`,"domain":`, n.Domain)
				e.text(`,"user":`, n.User)
				e.text(`,"host":`, n.Host)
			})
		}
	})
}

func (e *Encoder) smbFile(m *event.SMB) {
	switch {
	case m.RenamedTo != "":
		e.object(`,"rename":`, func() {
			e.text(`,"from":`, m.Filename)
			e.text(`,"to":`, m.RenamedTo)
		})
	case m.Disposition != "":
		e.text(`,"filename":`, either(m.Filename == "", "<share_root>", m.Filename))
		e.word(`,"disposition":`, m.Disposition)
		e.word(`,"access":`, either(m.DeleteOnClose, "delete on close", "normal"))
		e.number(`,"created":`, m.Created)
		e.number(`,"accessed":`, m.Accessed)
		e.number(`,"modified":`, m.Modified)
		e.number(`,"changed":`, m.Changed)
		e.number(`,"size":`, m.Size)
	default:
		e.optional(`,"filename":`, m.Filename)
	}
	e.identifier(`,"fuid":`, m.FileID)
}

// identifier appends a GUID, or SMB1's file ID of two bytes, with its bytes in Suricata's order.
func (e *Encoder) identifier(key, id string) {
	switch len(id) {
	case 2:
		e.hex(key, []byte{id[1], id[0]})
	case 16:
		e.raw(key)
		for i, group := range [...][]byte{{id[3], id[2], id[1], id[0]}, {id[5], id[4]}, {id[7], id[6]}, {id[9], id[8]}, {id[11], id[10], id[15], id[14], id[13], id[12]}} {
			e.raw(either(i == 0, `"`, "-"))
			e.Text = hex.AppendEncode(e.Text, group)
		}
		e.raw(`"`)
	}
}
