package reach

// NewFile stands for any new file in a folder.
const NewFile = "new-file"

// An Area is whose files a path inside the sandbox leads to.
type Area int

// The areas.
const (
	// Host is this machine's files, whether they are shown or not.
	Host Area = iota
	// Private is a folder that starts empty and is lost with the sandbox.
	Private
	// Image is the root of an OCI image.
	Image
	// Device is one such as /dev/null, and System the rest of /dev and /proc.
	Device
	System
)

// A Cause is what stops a read or a write.
type Cause string

// The causes.
const (
	ByRule     Cause = "rule"
	ByMode     Cause = "mode"
	NotAFolder Cause = "not-a-folder"
)

// A Reach describes what a sandboxed command would find at one path.
type Reach struct {
	// Path is where it leads inside, or the name on the way at which it stops.
	Path string
	// Links are those that were followed to get there.
	Links []string
	Area  Area
	// Either Allowed is true, or Cause says why not.
	Allowed bool
	Cause   Cause
	// Exists and Folder are set only if the path was followed to its end.
	Exists, Folder bool
	// Kept is set if a write is on the host once the sandbox has closed.
	Kept bool
	// Rule is the path of the deepest rule over Path, or "". Hidden and Scratch
	// describe that rule, and what no rule covers is hidden.
	Rule            string
	Hidden, Scratch bool
}
