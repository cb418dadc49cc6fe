--- The kernel's name for this boot. What was recorded under another did not outlive a reboot.
return (require("util.files").read("/proc/sys/kernel/random/boot_id") or "unknown"):match("%S+")
