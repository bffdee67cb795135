// A container's or a service's share of the CPUs. Older versions of Node overlook it.
// native/linux/cgroup.c does the same for C.
import { accessSync, readFileSync } from "node:fs";

function read(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Unlike existsSync, this does not throw under `node --permission`. */
function isGroup(path: string): boolean {
  try {
    accessSync(path);
    return true;
  } catch {
    return false;
  }
}

/** Version 2 writes "max" for no quota, and version 1 writes -1. */
function ownQuota(group: string): number {
  const [quota = read(`${group}/cpu.cfs_quota_us`), period = read(`${group}/cpu.cfs_period_us`)] =
    read(`${group}/cpu.max`).match(/\S+/g) ?? [];
  const cpus = Math.ceil(Number(quota) / Number(period));
  return cpus > 0 ? cpus : Infinity;
}

function quotaUnder(mount: string, path: string): number {
  const parts = path.split("/");
  // A container may see only its own branch, and then the path's first parts are missing.
  while (parts.length > 0 && !isGroup([mount, ...parts].join("/"))) parts.shift();
  // The quota of each group above holds too.
  const groups = parts.map((_, last) => [mount, ...parts.slice(0, last + 1)].join("/"));
  return Math.min(...[mount, ...groups].map(ownQuota));
}

/** In CPUs, rounded up; Infinity for none. /proc and /sys are looked for in `root`. */
export function cpuQuota(root = ""): number {
  // A line is "number:controllers:path". That of version 2 names no controllers.
  const lines = read(`${root}/proc/self/cgroup`).matchAll(/^\d+:(|(?:\w+,)*cpu(?:,\w+)*):(.*)/gm);
  return Math.min(
    ...Array.from(lines, ([, controllers, path = ""]) =>
      quotaUnder(`${root}/sys/fs/cgroup${controllers ? "/cpu" : ""}`, path),
    ),
  );
}
