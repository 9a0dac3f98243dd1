// The page of `shoal replay`.

const player = new Player(pageData);
showPage(pageData.environment, pageData.summary, player.element);
document.addEventListener("keydown", (event) => player.handleKey(event));
