// Keeps the latest uploaded pictures in the browser, as an address can hold only a picture's key.

const KEPT_PICTURES = 20;

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function store(mode) {
  const opening = indexedDB.open(`shotsift ${location.pathname}`);
  opening.onupgradeneeded = () => opening.result.createObjectStore("pictures");
  return (await done(opening)).transaction("pictures", mode).objectStore("pictures");
}

/** Takes a File, and gives its key. Keys sort by age. */
export async function keepPicture(file) {
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    Object.assign(reader, { onload: resolve, onerror: () => reject(reader.error) }).readAsDataURL(file);
  });
  const [pictures, key] = [await store("readwrite"), `${Date.now()}-${file.name}`];
  for (const old of (await done(pictures.getAllKeys())).slice(0, 1 - KEPT_PICTURES)) pictures.delete(old);
  await done(pictures.put(reader.result, key));
  return key;
}

/** Gives a data URL, or undefined if this browser does not have the picture. */
export const readPicture = async (key) => done((await store("readonly")).get(key));
export const forgetPictures = async () => done((await store("readwrite")).clear());
