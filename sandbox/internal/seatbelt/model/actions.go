package model

func (m *Model) onFile(op, path string) bool { return m.Allows(op, Target{Path: path}) }

func (m *Model) onFolder(op, path string) bool {
	return m.Allows(op, Target{Path: path, Type: Folder})
}

// CanStat reports whether the metadata at path can be read, or a link there followed.
func (m *Model) CanStat(path string) bool { return m.onFile("file-read-metadata", path) }

// CanRead reports whether a file's content can be read.
func (m *Model) CanRead(path string) bool { return m.onFile("file-read-data", path) }

// CanList reports whether a folder can be listed.
func (m *Model) CanList(path string) bool { return m.onFolder("file-read-data", path) }

// CanExec reports whether a program can be started and its code mapped.
func (m *Model) CanExec(path string) bool {
	return m.onFile("process-exec*", path) && m.onFile("file-map-executable", path)
}

// CanWrite reports whether an existing file can be changed.
func (m *Model) CanWrite(path string) bool { return m.onFile("file-write-data", path) }

// CanCreate reports whether a regular file can be made.
func (m *Model) CanCreate(path string) bool { return m.onFile("file-write-create", path) }

// CanMakeFolder reports whether a folder can be made.
func (m *Model) CanMakeFolder(path string) bool { return m.onFolder("file-write-create", path) }

// CanRemove reports whether a file, or an empty folder, can be removed.
func (m *Model) CanRemove(path string) bool {
	return m.onFile("file-write-unlink", path) || m.onFolder("file-write-unlink", path)
}

// CanRename reports whether a file or a folder can be moved to a free name.
// Replacing what is there needs CanRemove(to) as well.
func (m *Model) CanRename(from, to string) bool {
	return m.onFile("file-write-unlink", from) && m.CanCreate(to) ||
		m.onFolder("file-write-unlink", from) && m.CanMakeFolder(to)
}

// CanLink reports whether a file can be given a second name.
func (m *Model) CanLink(from, to string) bool { return m.onFile("file-link", from) && m.CanCreate(to) }

// CanClone reports whether a file can be cloned.
func (m *Model) CanClone(from, to string) bool {
	return m.onFile("file-clone", from) && m.CanCreate(to)
}

// CanConnectTCP reports whether a TCP connection can be opened.
func (m *Model) CanConnectTCP(host string, port int) bool {
	return m.Allows("network-outbound", Target{Host: host, Port: port})
}

// CanListenTCP reports whether a TCP port can be bound and accepted on.
func (m *Model) CanListenTCP(host string, port int) bool {
	t := Target{Host: host, Port: port}
	return m.Allows("network-bind", t) && m.Allows("network-inbound", t)
}

// CanConnectUnix reports whether a unix socket can be connected to.
func (m *Model) CanConnectUnix(path string) bool {
	return m.hasUnixSockets() && m.Allows("network-outbound", Target{Path: path, Type: Special})
}

// CanBindUnix reports whether a unix socket can be made and listened on.
func (m *Model) CanBindUnix(path string) bool {
	t := Target{Path: path, Type: Special}
	return m.hasUnixSockets() && m.Allows("file-write-create", t) &&
		m.Allows("network-bind", t) && m.Allows("network-inbound", t)
}

func (m *Model) hasUnixSockets() bool { return m.Allows("system-socket", Target{Name: "AF_UNIX"}) }
