package driver

import "strconv"

// A Code is a CUresult other than success.
type Code int

// The codes that callers tell apart.
const (
	OutOfMemory        Code = 2
	NoDevice           Code = 100
	IllegalAddress     Code = 700
	CaptureInvalidated Code = 901
)

// recoverable gives the cause of each code that leaves the context usable, and any remedy.
var recoverable = map[Code]string{
	1:                  "invalid value",
	OutOfMemory:        "out of memory",
	3:                  "the driver is not initialized",
	34:                 "libcuda is the toolkit's stub, not a driver; take the stubs folder off the library path",
	46:                 "the GPU is busy or reserved for another process",
	NoDevice:           "no CUDA GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES",
	101:                "invalid ordinal",
	201:                "invalid context",
	218:                "the driver could not compile the PTX",
	221:                "the driver's PTX compiler, libnvidia-ptxjitcompiler, is missing",
	222:                "the driver is too old for the PTX",
	223:                "compiling PTX is turned off; unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT",
	400:                "invalid handle",
	701:                "too few resources for the launch",
	802:                "the system is not ready for CUDA; start nvidia-fabricmanager, in the driver's version",
	803:                "libcuda and the kernel module differ in version; restart the machine after a driver update",
	804:                "this GPU cannot use a forward-compatible libcuda; take the compat folder off the library path",
	805:                "the MPS daemon cannot be reached; start nvidia-cuda-mps-control, or check CUDA_MPS_PIPE_DIRECTORY",
	806:                "a call to the MPS server failed; read its log, and restart it",
	807:                "the MPS server is recovering from a fault; try again when it is ready",
	808:                "the MPS server has all the clients that it can serve; end one of them",
	809:                "the MPS server has no connections left; end a client, or lower CUDA_DEVICE_MAX_CONNECTIONS",
	900:                "the call is not allowed while a stream is being captured; make it before or after the capture",
	CaptureInvalidated: "an earlier call spoiled the stream's capture; end the capture, and repeat it without that call",
	906:                "the legacy stream cannot be used while a blocking stream is being captured; use a non-blocking stream",
	999:                "unknown error",
}

// fatal gives the cause of each code after which the context is unusable.
var fatal = map[Code]string{
	4:              "the driver is shutting down",
	214:            "uncorrectable memory error",
	220:            "uncorrectable NVLink error",
	226:            "the GPU contained a hardware fault, or a bad access to another GPU",
	IllegalAddress: "a kernel used an illegal address",
	702:            "a kernel ran past the display's time limit",
	709:            "the context was destroyed",
	710:            "a kernel's assertion failed",
	714:            "a kernel overran its stack",
	715:            "a kernel met an illegal instruction",
	716:            "a kernel used a misaligned address",
	717:            "a kernel used the wrong address space",
	718:            "a kernel jumped to an illegal address",
	719:            "a kernel failed",
	721:            "a kernel ended without freeing its tensor memory",
	810:            "the MPS server ended this client",
	911:            "a device outside CUDA failed while the GPU waited for it",
}

func (c Code) Error() string {
	number := "CUDA error " + strconv.Itoa(int(c))
	if text := recoverable[c] + fatal[c]; text != "" {
		return text + " (" + number + ")"
	}
	return number
}

// Fatal reports whether the context is unusable after c.
func (c Code) Fatal() bool { return fatal[c] != "" }
