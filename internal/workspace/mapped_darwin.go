package workspace

func inMemory(string) bool { return false }
