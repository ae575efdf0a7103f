// The page follows the system's light or dark. The button chooses the other one, and is remembered.

const KEY = 'topdownd-theme';

// A browser that blocks storage throws on any use of it.
function remembered(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function setUpTheme(button) {
  const {style} = document.documentElement;
  style.colorScheme = remembered((storage) => storage.getItem(KEY)) ?? '';
  button.addEventListener('click', () => {
    const other = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
    style.colorScheme = style.colorScheme === other ? '' : other;
    remembered((storage) => storage.setItem(KEY, style.colorScheme));
  });
}
