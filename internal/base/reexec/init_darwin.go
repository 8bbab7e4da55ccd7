package reexec

// Prestart does nothing here: Seatbelt needs its profile before the confined
// process can start.
func Prestart() {}

func killSpare() {}
