// What differs between xterm.js 3, which Debian 12 has, and xterm.js 5.
import library from "../../xterm/xterm.js";

const isOld = !library.Terminal;

export const Terminal = isOld ? library : library.Terminal;

/** @type {(terminal: any, event: "Data" | "Resize", listener: (value: any) => void) => void} */
export const listen = (terminal, event, listener) =>
  isOld ? terminal.on(event.toLowerCase(), listener) : terminal[`on${event}`](listener);

/** @type {(terminal: any, name: string, value: unknown) => void} */
export function setOption(terminal, name, value) {
  if (isOld) terminal.setOption(name, value);
  else terminal.options[name] = value;
}

/**
 * Neither version makes it public; their own fit add-ons read it here too.
 * @param {any} terminal
 * @returns {{ width: number, height: number }}
 */
export function cellSize({ _core: core }) {
  if (!isOld) return core._renderService.dimensions.css.cell;
  return {
    width: core.renderer.dimensions.actualCellWidth,
    height: core.renderer.dimensions.actualCellHeight,
  };
}
