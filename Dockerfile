FROM node:22-slim AS build
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts && npm pack && mv outdeck-*.tgz /outdeck.tgz

FROM node:22-slim
RUN --mount=from=build,source=/outdeck.tgz,target=/outdeck.tgz \
    npm install --global --ignore-scripts /outdeck.tgz && npm cache clean --force
USER node
ENV HOST=0.0.0.0 PORT=3000
EXPOSE 3000
ENTRYPOINT ["outdeck"]
CMD ["worker"]
